#include "doctor/trial.h"

#include "base/text.h"
#include "load/load.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/path.h"
#include "os/spawn.h"

#include <errno.h>

#define TIMEOUT_NS (120 * NS_PER_S)

void trial_deinit(struct trial *trial)
{
    vec_free(&trial->output);
    profile_destroy(trial->profile);
}

struct trial trial_run(char *const *command, const char *input)
{
    struct trial trial = { .status = -1 };
    struct spawn_request request = { .command = command,
                                     .input = { (const uint8_t *)input, strlen(input) },
                                     .keep_errors = true,
                                     .timeout_ns = TIMEOUT_NS };
    struct spawn_outcome outcome;
    if (!spawn_and_wait(&request, &trial.output, &outcome)) {
        buffer_printf(&trial.output, "cannot run %s: %s", command[0], strerror(errno));
        return trial;
    }
    trial.status = outcome.status;
    if (!trial.output.len && trial.status)
        buffer_printf(&trial.output, "%s ended with status %d", path_basename(command[0]),
                      trial.status);
    return trial;
}

static const struct engine_type *last_engine(void)
{
    const struct engine_type *const *engine = engine_types;
    while (engine[1])
        engine++;
    return *engine;
}

static struct trial record_into(char *folder, const struct engine_type *engine, const char *option,
                                char *const *command)
{
    AUTO_FREE char *self = path_of_own_program();
    char *const start[] = { self ?: "auger", "record", "--quiet", "--no-sources", "-o", folder };
    AUTO_VEC string_vec words = { 0 };
    vec_append(&words, start, ARRAY_LEN(start));
    vec_push(&words, "--engine");
    vec_push(&words, (char *)(engine ?: last_engine())->name);
    if (option)
        vec_push(&words, (char *)option);
    vec_push(&words, "--");
    do
        vec_push(&words, *command);
    while (*command++);
    struct trial trial = trial_run(words.items, "");
    struct error error;
    if (trial.status >= 0)
        trial.profile = profile_load(&folder, 1, NULL, &error);
    return trial;
}

struct trial trial_record(const struct engine_type *engine, const char *option,
                          char *const *command)
{
    // Ctrl-C ends the trial first, and the doctor only once the folder is gone.
    interrupt_postpone();
    struct trial trial = { .status = -1 };
    AUTO_FREE char *folder = path_make_temporary_folder("auger-doctor-");
    if (folder) {
        AUTO_FREE char *output = xasprintf("%s/", folder);
        trial = record_into(output, engine, option, command);
        path_remove_tree(folder);
    } else {
        buffer_add_text(&trial.output, "there is no folder for a trial recording; set TMPDIR");
    }
    interrupt_allow();
    return trial;
}

const char *trial_first_line(struct trial *trial)
{
    char *text = buffer_text(&trial->output);
    text[strcspn(text, "\n")] = 0;
    return text_starts_with(text, "auger: ") ? text + strlen("auger: ") : text;
}

bool trial_names(const struct trial *trial, const char *part)
{
    if (trial->profile)
        vec_for_each (function, &trial->profile->functions)
            if (strstr(profile_text(trial->profile, function->name), part))
                return true;
    return false;
}
