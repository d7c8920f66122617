#include "base/text.h"
#include "cli/options.h"
#include "doctor/checks.h"

#include <signal.h>

enum {
    OPT_EXERCISE = 1
};

static const struct option_spec specs[] = {
    { OPT_EXERCISE, EXERCISE_OPTION, 0, NULL, NULL, false },
    { 0 },
};

static void print_line(const char *verdict, const char *name, const char *prefix, const char *text)
{
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, text);
    printf("%-8s %-15s %s%s\n", verdict, name, prefix, buffer_text(&printable));
    fflush(stdout);
}

static int examine(void)
{
    static const char *const verdicts[] = { [VERDICT_WORKS] = "ok",
                                            [VERDICT_LIMITED] = "limited",
                                            [VERDICT_FAILS] = "FAILS",
                                            [VERDICT_SKIPPED] = "skipped" };
    // An ignored SIGCHLD would lose the trials' exit statuses.
    signal(SIGCHLD, SIG_DFL);
    struct machine machine = { 0 };
    for (const struct check *check = all_checks; check->name; check++) {
        struct diagnosis diagnosis = { 0 };
        check->run(&machine, &diagnosis);
        print_line(verdicts[diagnosis.verdict], check->name, "", diagnosis.detail);
        if (diagnosis.remedy[0])
            print_line("", "", "remedy: ", diagnosis.remedy);
    }
    printf("\n%s\n", machine.has_perf ? "auger record will use perf events."
                     : machine.has_timer
                         ? "auger record will use the timer engine."
                         : "auger record cannot sample here until one engine works.");
    return machine.has_perf || machine.has_timer ? EXIT_OK : EXIT_FAILED;
}

static int run(const struct command *command, int argc, char **argv)
{
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int id = option_next(&parser);
    if (id == OPT_EXERCISE)
        return doctor_exercise();
    if (id != OPTION_END)
        return id == OPTION_HELP ? EXIT_OK : EXIT_USAGE;
    if (parser.operand_count)
        return command_misused(command, "it takes no operands, but got '%s'", parser.operands[0]);
    return examine();
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Try what Auger needs on this machine, and say how to mend what fails",
    .usage = "",
    .details =
        "It makes short trial recordings, so run it as the user, and in the container or job,\n"
        "that you will record in. It exits 1 when neither engine works.",
    .examples = "auger doctor\n"
                "srun -n1 auger doctor",
    .groups =
        (const struct option_group *const[]){ &(struct option_group){ "Options", specs }, NULL },
    .run = run,
};
