// The checks that are alike on every system, and the order of all.
#include "doctor/checks.h"

#include "base/text.h"
#include "os/browser.h"
#include "os/file.h"
#include "runtimes/runtimes.h"

// The recorder ran in another process, so there is only its message. That has the form "CAUSE;
// REMEDY", and is split for the two lines of the output. No verdict depends on its words.
void report_failure(struct diagnosis *diagnosis, struct trial *trial, const char *otherwise)
{
    const char *line = trial_first_line(trial);
    const struct finding_record *warning =
        !*line && trial->profile ? profile_first_warning(trial->profile) : NULL;
    AUTO_FREE char *sentence = warning ? finding_sentence(trial->profile, warning) : NULL;
    line = sentence ?: line;
    size_t cause = strcspn(line, ";");
    REPORT(diagnosis, VERDICT_FAILS, "%.*s", *line ? (int)cause : INT32_MAX,
           *line ? line : otherwise);
    if (line[cause])
        ADVISE(diagnosis, "%s", line + cause + 1 + (line[cause + 1] == ' '));
}

struct trial record_jit(const struct jit_trial *jit, char *program, const struct machine *machine)
{
    AUTO_VEC string_vec command = { 0 };
    vec_push(&command, program);
    for (const char *const *argument = jit->arguments; *argument; argument++)
        vec_push(&command, (char *)*argument);
    vec_push(&command, NULL);
    return trial_record(machine->engine, NULL, command.items);
}

static void check_jit(const struct jit_trial *jit, const struct machine *machine,
                      struct diagnosis *diagnosis)
{
    AUTO_FREE char *program = file_find_program(jit->program);
    if (!program) {
        REPORT(diagnosis, VERDICT_SKIPPED, "there is no %s on PATH", jit->program);
        ADVISE(diagnosis, "to profile %s, install it, or add its bin folder to PATH", jit->title);
        return;
    }
    AUTO_TRIAL struct trial trial = record_jit(jit, program, machine);
    if (trial.status != 0) {
        REPORT(diagnosis, VERDICT_FAILS, "%s", trial_first_line(&trial));
        ADVISE(diagnosis, "check that %s %s runs, and that one engine works", program,
               jit->quick_arguments);
    } else if (trial_names(&trial, jit->inlined_function)) {
        REPORT(diagnosis, VERDICT_WORKS, "%s publishes its JIT code, with inlined functions",
               trial_first_line(&trial));
    } else {
        REPORT(diagnosis, VERDICT_FAILS, "the JIT code of %s got no names", program);
        ADVISE(diagnosis, "see 'reading memory' above; %s", jit->advice);
    }
}

static void check_dot(struct machine *machine, struct diagnosis *diagnosis)
{
    (void)machine;
    AUTO_TRIAL struct trial trial = trial_run(WORDS("dot", "-Tsvg"), "digraph { a -> b }");
    if (trial.status == 0 && strstr(buffer_text(&trial.output), "<svg")) {
        REPORT(diagnosis, VERDICT_WORKS, "it draws call graphs");
        return;
    }
    REPORT(diagnosis, VERDICT_FAILS, "no call graphs: %s", trial_first_line(&trial));
    ADVISE(diagnosis, "%s", dot_remedy);
}

// Starting one would put a window on the screen, so it is only looked for.
static void check_browser(struct machine *machine, struct diagnosis *diagnosis)
{
    (void)machine;
    const char *command = browser_command();
    if (!command) {
        REPORT(diagnosis, VERDICT_LIMITED,
               "there is no display, so auger web only prints its link");
        ADVISE(diagnosis, "forward its port with ssh -L PORT:localhost:PORT, or set BROWSER");
        return;
    }
    AUTO_FREE char *name = xstrndup(command, strcspn(command, " "));
    AUTO_FREE char *path = file_find_program(name);
    if (!path) {
        REPORT(diagnosis, VERDICT_FAILS, "%s is not on PATH, so auger web only prints its link",
               name);
        ADVISE(diagnosis, "%s", browser_remedy);
    } else {
        REPORT(diagnosis, VERDICT_WORKS, "auger web will run %s", path);
    }
}

static const struct check viewer_checks[] = {
    { "dot", check_dot },
    { "browser", check_browser },
    { 0 },
};

static void run_checks(const struct check *checks, struct machine *machine, show_diagnosis *show)
{
    for (const struct check *check = checks; check->name; check++) {
        struct diagnosis diagnosis = { 0 };
        check->run(machine, &diagnosis);
        show(check->name, &diagnosis);
    }
}

struct machine doctor_examine(show_diagnosis *show)
{
    struct machine machine = { 0 };
    run_checks(system_checks, &machine, show);
    const struct jit_trial *jit;
    for (size_t i = 0; (jit = runtimes_jit_trial(i)); i++) {
        struct diagnosis diagnosis = { 0 };
        check_jit(jit, &machine, &diagnosis);
        show(jit->title, &diagnosis);
    }
    run_checks(viewer_checks, &machine, show);
    return machine;
}
