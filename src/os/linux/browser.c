#include "os/browser.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

const char *browser_command(void)
{
    if (is_set("BROWSER"))
        return getenv("BROWSER");
    return is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
}

void browser_open(const char *link)
{
    char *command = (char *)browser_command();
    if (!command)
        return;
    // The shell leaves the browser running in a session of its own, where Ctrl-C does not reach it.
    char *script = "$1 \"$2\" </dev/null >/dev/null 2>&1 &";
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    pid_t pid = 0;
    if (posix_spawn(&pid, "/bin/sh", NULL, &attributes,
                    (char *[]){ "sh", "-c", script, "sh", command, (char *)link, NULL },
                    environ) == 0)
        waitpid(pid, NULL, 0);
    posix_spawnattr_destroy(&attributes);
}
