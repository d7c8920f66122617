#include "cli/serve.h"

#include "cli/command.h"
#include "os/browser.h"
#include "os/console.h"
#include "os/file.h"
#include "os/interrupt.h"
#include "os/spawn.h"

#include <errno.h>

int serve(const struct web_options *options, bool open_browser, int lifeline)
{
    struct error error;
    struct web_server *server = web_server_start(options, &error);
    if (!server)
        return command_failed(&error);
    AUTO_CLOSE int signals = interrupt_catch();
    // Before the link, which is where the Julia package stops listening.
    if (!web_server_is_loopback(server))
        say("other machines can reach this server, and nothing is encrypted; an SSH tunnel is "
            "safer");
    puts(web_server_link(server));
    fflush(stdout);
    if (lifeline < 0 && console_is_terminal(STDERR_FILENO))
        say("serving until Ctrl-C");
    if (open_browser)
        browser_open(web_server_launch_link(server));
    interrupt_wait(signals, lifeline);
    web_server_stop(server);
    return EXIT_OK;
}

static bool start_detached(void *argument)
{
    // The server goes on using its options after this returns.
    static char *path;
    static const struct web_options options = { .host = WEB_DEFAULT_HOST,
                                                .port = WEB_DEFAULT_PORT,
                                                .paths = &path,
                                                .path_count = 1,
                                                .wait_for_files = true };
    path = argument;
    struct error error;
    struct web_server *server = web_server_start(&options, &error);
    if (!server) {
        say("%s", error.message);
        return false;
    }
    say("watch the recording at %s", web_server_link(server));
    browser_open(web_server_launch_link(server));
    return true;
}

int serve_in_background(char *path)
{
    int lifeline = spawn_detached(start_detached, path);
    if (lifeline < 0 && errno)
        say("cannot start the server: %s", strerror(errno));
    return lifeline;
}

void serve_until_interrupted(void)
{
    AUTO_CLOSE int signals = interrupt_catch();
    say("serving the profile until Ctrl-C");
    interrupt_wait(signals, -1);
}
