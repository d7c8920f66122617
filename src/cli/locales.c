#include "cli/locales.h"

#include "base/text.h"
#include "os/file.h"
#include "os/mapped_file.h"
#include "os/path.h"
#include "os/replace_file.h"
#include "record/output_name.h"
#include "runtimes/launchers.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define WRAPPER_VARIABLE "CHPL_LAUNCHER_REAL_WRAPPER"
#define WRAPPER_FILE ".record-locale" // hidden, so that views pass over it
#define LAUNCHER_SETTING "CHPL_LAUNCHER: "

// The launcher holds the text that its --about prints.
static enum locale_launcher launcher_by_settings(const char *path)
{
    AUTO_CLOSE int fd = open_regular_file(path);
    struct mapped_file file;
    if (fd < 0 || !mapped_file_init(&file, fd))
        return LAUNCHER_UNKNOWN;
    const char *setting = memmem(file.data, file.size, LAUNCHER_SETTING, strlen(LAUNCHER_SETTING));
    enum locale_launcher launcher = LAUNCHER_UNKNOWN;
    if (setting)
        launcher = text_starts_with(setting, LAUNCHER_SETTING "smp") ||
                           text_starts_with(setting, LAUNCHER_SETTING "amudprun")
                       ? LAUNCHER_LOCAL
                       : LAUNCHER_WRAPPING;
    mapped_file_deinit(&file);
    return launcher;
}

enum locale_launcher locale_launcher_of(const char *program)
{
    AUTO_FREE char *found = file_find_program(program);
    AUTO_FREE char *path = found ? path_real(found) : NULL;
    AUTO_FREE char *real = path ? xasprintf("%s" CHAPEL_REAL_SUFFIX, path) : NULL;
    struct file_info info;
    return real && file_get_info(real, &info) ? launcher_by_settings(path) : LAUNCHER_NONE;
}

char *locales_folder(const char *output, struct error *error)
{
    if (output && (strchr(output, '%') || text_ends_with(output, ".pb.gz"))) {
        error_format(error, "with --locales, -o names a folder, such as run/");
        return NULL;
    }
    output = output && *output ? output : DEFAULT_JOB_FOLDER;
    char *folder = xasprintf("%s%s", output, text_ends_with(output, "/") ? "" : "/");
    if (output_make_folders(folder, error))
        return folder;
    free(folder);
    return NULL;
}

// From "-nl 4", "-nl4", "--numLocales=4", or "-nl 4x2" for two on each node; else 0.
static long count_locales(char *const *command)
{
    for (char *const *word = command + 1; *word; word++) {
        const char *count = text_starts_with(*word, "-nl") ? *word + strlen("-nl")
                            : text_starts_with(*word, "--numLocales")
                                ? *word + strlen("--numLocales")
                                : NULL;
        if (!count)
            continue;
        count = *count ? count + (*count == '=') : word[1] ? word[1] : "";
        char *end;
        long nodes = strtol(count, &end, 10);
        long each = *end == 'x' ? strtol(end + 1, &end, 10) : 1;
        return !*end && nodes > 0 && each > 0 && MAX(nodes, each) < INT16_MAX ? nodes * each : 0;
    }
    return 0;
}

static void add_shell_word(buffer *script, const char *word)
{
    buffer_add_text(script, " '");
    for (; *word; word++)
        buffer_printf(script, *word == '\'' ? "'\\%c'" : "%c", *word);
    buffer_add_byte(script, '\'');
}

bool locales_set_wrapper(char *const *command, const char *folder, const string_vec *options,
                         struct error *error)
{
    const char *taken = getenv(WRAPPER_VARIABLE);
    if (taken && *taken)
        return error_set(error, WRAPPER_VARIABLE " is set already, to %s; unset it", taken);
    AUTO_FREE char *self = path_of_own_program();
    AUTO_FREE char *whole = path_real(folder);
    if (!self || !whole)
        return error_set(error, "cannot find %s: %s", self ? folder : "Auger's own path",
                         strerror(errno));
    // Some launchers paste the word into a shell's command.
    if (strpbrk(whole, " \t\n'\"\\$`%;&|<>()*?[]{}!#"))
        return error_set(error,
                         "Chapel's launcher cannot take the path %s; choose a plainer one with -o",
                         whole);
    AUTO_VEC buffer script = { 0 };
    buffer_add_text(&script, "#!/bin/sh\nexec");
    add_shell_word(&script, self);
    buffer_printf(&script, " record --one-of-locales=%ld -o %s/", count_locales(command), whole);
    vec_for_each (option, options)
        add_shell_word(&script, *option);
    buffer_add_text(&script, " -- \"$@\"\n");
    AUTO_FREE char *wrapper = xasprintf("%s/" WRAPPER_FILE, whole);
    AUTO_CLOSE int fd = replace_file(wrapper, buffer_bytes(&script));
    if (fd < 0 || chmod(wrapper, 0755) != 0 || access(wrapper, X_OK) != 0)
        return error_set(error, "cannot make the script %s: %s; choose another folder with -o",
                         wrapper, strerror(errno));
    setenv(WRAPPER_VARIABLE, wrapper, true);
    return true;
}

void locales_rename(const char *file, const struct profile *profile)
{
    str_id key = strtab_find(&profile->strings, LABEL_RANK), rank = 0;
    vec_for_each (label, &profile->labels) {
        if (label->key == key && rank && label->text != rank)
            return;
        rank = label->key == key ? label->text : rank;
    }
    AUTO_FREE char *renamed = xasprintf("%.*srank-%s.pb.gz", (int)(path_basename(file) - file),
                                        file, profile_text(profile, rank));
    if (rank)
        rename(file, renamed);
}
