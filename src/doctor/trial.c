#include "doctor/trial.h"

#include "base/text.h"
#include "load/load.h"
#include "os/clock.h"
#include "os/file.h"

#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PATIENCE_NS (120 * NS_PER_S)

void trial_deinit(struct trial *trial)
{
    vec_free(&trial->output);
    profile_destroy(trial->profile);
}

static int spawn(pid_t *pid, char *const *command, int input_fd, int output_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO);
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawnp(pid, command[0], &actions, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

// A recorder passes SIGTERM on to its command.
static int await(pid_t pid)
{
    int status = 0;
    for (int64_t since_ns = monotonic_ns(); waitpid(pid, &status, WNOHANG) == 0; poll(NULL, 0, 5))
        if (monotonic_ns() - since_ns > PATIENCE_NS)
            kill(pid, monotonic_ns() - since_ns > PATIENCE_NS + 5 * NS_PER_S ? SIGKILL : SIGTERM);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

struct trial trial_run(char *const *command, const char *input)
{
    struct trial trial = { .status = -1 };
    AUTO_CLOSE int input_fd = memfd_create("input", MFD_CLOEXEC);
    AUTO_CLOSE int output_fd = memfd_create("output", MFD_CLOEXEC);
    pid_t pid;
    int cause = input_fd < 0 || output_fd < 0 || pwrite(input_fd, input, strlen(input), 0) < 0
                    ? errno
                    : spawn(&pid, command, input_fd, output_fd);
    if (cause) {
        buffer_printf(&trial.output, "cannot run %s: %s", command[0], strerror(cause));
        return trial;
    }
    trial.status = await(pid);
    lseek(output_fd, 0, SEEK_SET);
    file_read_fd(output_fd, 1 << 20, &trial.output);
    if (!trial.output.len && trial.status)
        buffer_printf(&trial.output, "%s ended with status %d", path_basename(command[0]),
                      trial.status);
    return trial;
}

static char *make_folder(void)
{
    const char *const places[] = { getenv("TMPDIR") ?: "/tmp", "/tmp", "/dev/shm", "." };
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *path = xasprintf("%s/auger-doctor-XXXXXX", places[i]);
        if (mkdtemp(path))
            return xasprintf("%s/", path);
    }
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static struct trial record_into(char *folder, char *const *options, char *const *command)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    char *const start[] = { self ?: "auger", "record", "--quiet", "--no-sources", "-o", folder };
    AUTO_VEC string_vec words = { 0 };
    vec_append(&words, start, ARRAY_LEN(start));
    for (; *options; options++)
        vec_push(&words, *options);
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

struct trial trial_record(char *const *options, char *const *command)
{
    // Ctrl-C ends the trial first, and the doctor only once the folder is gone.
    sigset_t ending, before;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, &before);
    struct trial trial = { .status = -1 };
    AUTO_FREE char *folder = make_folder();
    if (folder) {
        trial = record_into(folder, options, command);
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    } else {
        buffer_add_text(&trial.output, "there is no folder for a trial recording; set TMPDIR");
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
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
