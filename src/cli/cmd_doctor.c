// `auger doctor`: prints the results of the checks in src/doctor.
#include "base/text.h"
#include "cli/options.h"
#include "doctor/checks.h"

enum {
    OPT_EXERCISE = 1,
    OPT_EVENTS
};

static const struct option_spec specs[] = {
    { OPT_EXERCISE, EXERCISE_OPTION, 0, NULL, NULL, false },
    { OPT_EVENTS, "events", 0, NULL, "only list what record --event takes here", false },
    { 0 },
};

static void print_line(const char *verdict, const char *name, const char *prefix, const char *text)
{
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, text);
    printf("%-8s %-15s %s%s\n", verdict, name, prefix, buffer_text(&printable));
    fflush(stdout);
}

static void print_diagnosis(const char *name, const struct diagnosis *diagnosis)
{
    static const char *const verdicts[] = { [VERDICT_WORKS] = "ok",
                                            [VERDICT_LIMITED] = "limited",
                                            [VERDICT_FAILS] = "FAILS",
                                            [VERDICT_SKIPPED] = "skipped" };
    print_line(verdicts[diagnosis->verdict], name, "", diagnosis->detail);
    if (diagnosis->remedy[0])
        print_line("", "", "remedy: ", diagnosis->remedy);
}

static int examine(void)
{
    struct machine machine = doctor_examine(print_diagnosis);
    if (!machine.engine) {
        puts("\nauger record cannot sample here until one engine works.");
        return EXIT_FAILED;
    }
    printf("\nauger record will use %s.\n", machine.engine_title);
    return EXIT_OK;
}

static int list_events(void)
{
    CLEANUP(string_vec_free) string_vec names = { 0 };
    struct error error;
    bool is_whole = doctor_list_events(&names, &error);
    vec_for_each (name, &names)
        puts(*name);
    if (!is_whole)
        say("%s", error.message);
    return names.len ? EXIT_OK : EXIT_FAILED;
}

static int run(const struct command *command, int argc, char **argv)
{
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int id = option_next(&parser);
    if (id == OPT_EXERCISE)
        return doctor_exercise();
    bool lists_events = id == OPT_EVENTS;
    while (id == OPT_EVENTS)
        id = option_next(&parser);
    if (id != OPTION_END)
        return id == OPTION_HELP ? EXIT_OK : EXIT_USAGE;
    if (parser.operand_count)
        return command_misused(command, "it takes no operands, but got '%s'", parser.operands[0]);
    return lists_events ? list_events() : examine();
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Try what Auger needs on this machine, and say how to mend what fails",
    .usage = "[--events]",
    .details =
        "It makes short trial recordings, so run it as the user, and in the container or job,\n"
        "that you will record in. It exits 1 when neither engine works.",
    .examples = "auger doctor\n"
                "auger doctor --events\n"
                "srun -n1 auger doctor",
    .groups =
        (const struct option_group *const[]){ &(struct option_group){ "Options", specs }, NULL },
    .run = run,
};
