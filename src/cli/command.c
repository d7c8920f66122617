#include "cli/command.h"

#include "base/text.h"

#include <stdarg.h>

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

static void say_formatted(const char *format, va_list arguments)
{
    char message[4096];
    vsnprintf(message, sizeof message, format, arguments);
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, message);
    fprintf(stderr, "auger: %s\n", buffer_text(&printable));
    fflush(stderr); // Windows buffers it when it is a pipe or a file
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_formatted(format, arguments);
    va_end(arguments);
}

int command_failed(const struct error *error)
{
    say("%s", error->message);
    return EXIT_FAILED;
}

int command_misused(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_formatted(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try 'auger %s --help'.\n", command->name);
    return EXIT_USAGE;
}
