// The entry point: finds the command that was named, and runs it.
#include "base/fatal.h"
#include "base/text.h"
#include "cli/command.h"
#include "os/system.h"

#include <errno.h>

static void print_overview(FILE *out)
{
    fputs("Usage: auger COMMAND [OPTION...]\n\n"
          "Profile a Julia or native program, with all of its threads and processes.\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = all_commands; *command; command++)
        fprintf(out, "  %-8s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n"
          "  auger record -- julia script.jl\n"
          "  auger top --cum\n"
          "  auger web\n\n"
          "'auger COMMAND --help' shows a command's options.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (const struct command *const *command = all_commands; *command; command++)
        if (text_equal((*command)->name, name))
            return *command;
    bool is_misplaced = name[0] == '-' || strpbrk(name, "./");
    say("unknown command '%s'; %s'auger --help' lists the commands", name,
        is_misplaced ? "options and files follow a command, as in 'auger top --cum FILE', and "
                     : "");
    return NULL;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (text_equal(argv[1], "--version")) {
        puts("auger " AUGER_VERSION);
        return EXIT_OK;
    }
    bool help =
        text_equal(argv[1], "help") || text_equal(argv[1], "--help") || text_equal(argv[1], "-h");
    if (help && argc == 2) {
        print_overview(stdout);
        return EXIT_OK;
    }
    const struct command *command = find_command(argv[help ? 2 : 1]);
    if (!command)
        return EXIT_USAGE;
    if (!help)
        return command->run(command, argc - 1, argv + 1);
    command_print_help(command, stdout);
    return EXIT_OK;
}

int main(int argc, char **argv)
{
    system_prepare();
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        say("cannot write the output: %s", strerror(errno));
        return status ? status : fatal_exit_code();
    }
    return status;
}
