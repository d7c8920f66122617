#include "cli/serve.h"

#include "cli/command.h"
#include "os/browser.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

static int catch_endings(void)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // as under nohup
        sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return signalfd(-1, &endings, SFD_CLOEXEC);
}

static void wait_for_end(int signals, int lifeline)
{
    struct pollfd watched[] = { { .fd = signals, .events = POLLIN },
                                { .fd = lifeline, .events = POLLIN } };
    char ignored[256];
    while (!watched[0].revents)
        if (poll(watched, ARRAY_LEN(watched), -1) > 0 && watched[1].revents &&
            read(lifeline, ignored, sizeof ignored) <= 0)
            return;
}

int serve(const struct web_options *options, bool open_browser, int lifeline)
{
    struct error error;
    struct web_server *server = web_server_start(options, &error);
    if (!server)
        return command_failed(&error);
    AUTO_CLOSE int signals = catch_endings();
    // Before the link, which is where the Julia package stops listening.
    if (!web_server_is_loopback(server))
        say("other machines can reach this server, and nothing is encrypted; an SSH tunnel is "
            "safer");
    puts(web_server_link(server));
    fflush(stdout);
    if (lifeline < 0 && isatty(STDERR_FILENO))
        say("serving until Ctrl-C");
    if (open_browser)
        browser_open(web_server_launch_link(server));
    wait_for_end(signals, lifeline);
    web_server_stop(server);
    return EXIT_OK;
}

static void serve_detached(char *path, int lifeline, int started)
{
    setsid();
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    struct web_options options = { .host = WEB_DEFAULT_HOST,
                                   .port = WEB_DEFAULT_PORT,
                                   .paths = &path,
                                   .path_count = 1,
                                   .wait_for_files = true };
    struct error error;
    struct web_server *server = web_server_start(&options, &error);
    if (!server) {
        say("%s", error.message);
        return;
    }
    say("watch the recording at %s", web_server_link(server));
    dup2(nothing, STDERR_FILENO);
    browser_open(web_server_launch_link(server));
    if (file_write_fd(started, "", 1))
        wait_for_end(-1, lifeline);
}

int serve_in_background(char *path)
{
    int lifeline[2], started[2];
    pid_t parent = -1;
    if (pipe2(lifeline, O_CLOEXEC) || pipe2(started, O_CLOEXEC) || (parent = fork()) < 0) {
        say("cannot start the server: %s", strerror(errno));
        return -1;
    }
    if (parent == 0) {
        close(lifeline[1]);
        if (fork() == 0)
            serve_detached(path, lifeline[0], started[1]);
        _exit(EXIT_OK);
    }
    close(lifeline[0]);
    close(started[1]);
    waitpid(parent, NULL, 0);
    char byte;
    bool running = read(started[0], &byte, 1) == 1;
    close(started[0]);
    if (!running)
        close(lifeline[1]);
    return running ? lifeline[1] : -1;
}

void serve_until_interrupted(void)
{
    AUTO_CLOSE int signals = catch_endings();
    say("serving the profile until Ctrl-C");
    wait_for_end(signals, -1);
}
