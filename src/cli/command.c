#include "cli/command.h"

#include "base/text.h"

#include <stdarg.h>

enum {
    LONGEST_MESSAGE = 4096
};

static void print_option(const struct option_spec *spec, FILE *out)
{
    enum {
        HELP_COLUMN = 30
    };
    int width = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");
    width += fprintf(out, "--%s", spec->name);
    if (spec->argument)
        width += fprintf(out, spec->optional ? "[=%s]" : " %s", spec->argument);
    if (width >= HELP_COLUMN - 1) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

void command_print_help(const struct command *command, FILE *out)
{
    fprintf(out, "Usage: auger %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    if (command->details)
        fprintf(out, "%s\n", command->details);
    for (const struct option_group *const *group = command->groups; *group; group++) {
        fprintf(out, "\n%s:\n", (*group)->title);
        for (const struct option_spec *spec = (*group)->specs; spec->id; spec++)
            if (spec->help)
                print_option(spec, out);
    }
    fputs("\nExamples:\n", out);
    for (const char *line = command->examples; *line;) {
        int length = (int)strcspn(line, "\n");
        fprintf(out, "  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}

struct joined_value {
    const char *word, *option, *value;
};

static VEC(struct joined_value) joined_values;

void command_note_joined_value(const char *word, const struct option_spec *spec, const char *value)
{
    vec_push(&joined_values, (struct joined_value){ word, spec->name, value });
}

static void explain_joined_values(const char *complaint)
{
    vec_for_each (joined, &joined_values) {
        AUTO_FREE char *quoted = xasprintf("'%s'", joined->value);
        if (strstr(complaint, quoted))
            say("there is no option '%s', so it was read as '--%s %s'", joined->word,
                joined->option, joined->value);
    }
}

void say(const char *format, ...)
{
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, message);
    fprintf(stderr, "auger: %s\n", buffer_text(&printable));
    fflush(stderr); // Windows buffers it when it is a pipe or a file
}

int command_failed(const struct error *error)
{
    say("%s", error->message);
    explain_joined_values(error->message);
    return EXIT_FAILED;
}

int command_misused(const struct command *command, const char *format, ...)
{
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    say("%s", message);
    explain_joined_values(message);
    fprintf(stderr, "Try 'auger %s --help'.\n", command->name);
    return EXIT_USAGE;
}
