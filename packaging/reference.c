// Writes the man page or a shell's completions, from the tables that `--help` is made of.
#include "base/text.h"
#include "cli/command.h"

#define for_each_command(command) \
    for (const struct command *const *command = all_commands; *command; command++)

typedef void option_writer(const struct command *command, const struct option_spec *spec);

static void write_group(const struct command *command, const struct option_group *group,
                        option_writer *write)
{
    for (const struct option_spec *spec = group->specs; spec->id; spec++)
        if (spec->help)
            write(command, spec);
}

static void write_options(const struct command *command, option_writer *write)
{
    for (const struct option_group *const *group = command->groups; *group; group++)
        write_group(command, *group, write);
}

// Each character of `special` gets a backslash. Line breaks become spaces.
static void put_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? "\\" : "", *text == '\n' ? ' ' : *text);
}

static void put_roff_lines(const char *text)
{
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        AUTO_FREE char *line = xstrndup(text, length);
        printf("\\&");
        put_escaped(line, "\\-");
        putchar('\n');
    }
}

static void man_option(const struct command *command, const struct option_spec *spec)
{
    (void)command;
    printf(".TP\n\\fB");
    if (spec->letter)
        printf("\\-%c, ", spec->letter);
    printf("\\-\\-");
    put_escaped(spec->name, "-");
    printf("\\fR");
    if (spec->argument)
        printf(spec->optional ? "[=\\fI%s\\fR]" : " \\fI%s\\fR", spec->argument);
    putchar('\n');
    put_roff_lines(spec->help);
}

// The first command that has this group of options.
static const struct command *first_with(const struct option_group *wanted)
{
    for_each_command (command)
        for (const struct option_group *const *group = (*command)->groups; *group; group++)
            if (*group == wanted)
                return *command;
    return NULL;
}

static void man_command(const struct command *command)
{
    printf(".SS \"auger %s ", command->name);
    put_escaped(command->usage, "-");
    printf("\"\n%s.\n", command->summary);
    put_roff_lines(command->details ? command->details : "");
    for (const struct option_group *const *group = command->groups; *group; group++) {
        const struct command *first = first_with(*group);
        printf(".PP\n%s:\n", (*group)->title);
        if (first == command)
            write_group(command, *group, man_option);
        else
            printf("as for \\fB%s\\fR.\n", first->name);
    }
    printf(".PP\nExamples:\n.RS\n.nf\n");
    put_roff_lines(command->examples);
    printf(".fi\n.RE\n");
}

static void write_man(void)
{
    printf(".TH AUGER 1 \"\" \"Auger " AUGER_VERSION "\"\n.nh\n.ad l\n"
           ".SH NAME\nauger \\- profile Julia and native programs\n"
           ".SH SYNOPSIS\n.B auger\n.I COMMAND\n[\\fIOPTION\\fR...]\n"
           ".SH DESCRIPTION\nAuger records the CPU time, waiting and heap of a whole process tree "
           "into one\n"
           "pprof file, with no root and no rebuild, and shows it in the terminal or a browser.\n"
           "A PROFILE is a file in any known format, a folder of them, or \\- for standard input.\n"
           "The default is profile.pb.gz.\n"
           ".SH COMMANDS\n");
    for_each_command (command)
        man_command(*command);
    printf(".SH EXIT STATUS\n0 for success, 1 for a failure, and 2 for wrong usage.\n"
           "\\fBrecord\\fR exits as its command did.\n"
           ".SH SEE ALSO\nThe manual, in share/doc/auger of the installation.\n");
}

static void bash_option(const struct command *command, const struct option_spec *spec)
{
    (void)command;
    printf(" --%s", spec->name);
}

static void write_bash(void)
{
    printf("_auger() {\n    local word=${COMP_WORDS[COMP_CWORD]} words=\n    case ${COMP_WORDS[1]} "
           "in\n");
    for_each_command (command) {
        printf("    %s) words='--help", (*command)->name);
        write_options(*command, bash_option);
        printf("' ;;\n");
    }
    printf("    esac\n    if [ \"$COMP_CWORD\" = 1 ]; then\n        words='--help --version");
    for_each_command (command)
        printf(" %s", (*command)->name);
    printf("'\n"
           "    elif [ \"${COMP_WORDS[COMP_CWORD - 1]}\" = -- ]; then\n"
           "        words=$(compgen -c -- \"$word\")\n"
           "    elif [[ $word != -* ]]; then\n"
           "        return\n"
           "    fi\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
           "}\ncomplete -o default -F _auger auger\n");
}

static void zsh_option(const struct command *command, const struct option_spec *spec)
{
    (void)command;
    printf(" \\\n        \"*--%s%s[", spec->name,
           !spec->argument  ? ""
           : spec->optional ? "=-"
                            : "=");
    put_escaped(spec->help, "\"$`[]");
    printf("]%s\"", !spec->argument ? "" : spec->optional ? "::value:" : ":value:_files");
}

static void write_zsh(void)
{
    printf("#compdef auger\nlocal -a commands=(\n");
    for_each_command (command) {
        printf("    \"%s:", (*command)->name);
        put_escaped((*command)->summary, "\"$`");
        printf("\"\n");
    }
    printf(")\nif (( CURRENT == 2 )); then\n    _describe command commands\n    return\nfi\n"
           "shift words\n(( CURRENT-- ))\ncase $words[1] in\n");
    for_each_command (command) {
        printf("%s)\n    _arguments -S", (*command)->name);
        write_options(*command, zsh_option);
        printf(" \\\n        '%s' ;;\n",
               (*command)->options_end_at_operand ? "*::command:_normal" : "*:profile:_files");
    }
    printf("esac\n");
}

static void fish_option(const struct command *command, const struct option_spec *spec)
{
    printf("complete -c auger -n '__fish_seen_subcommand_from %s' -l %s%s -d '", command->name,
           spec->name, spec->argument && !spec->optional ? " -r" : "");
    put_escaped(spec->help, "'\\");
    printf("'\n");
}

static void write_fish(void)
{
    for_each_command (command) {
        printf("complete -c auger -f -n __fish_use_subcommand -a %s -d '", (*command)->name);
        put_escaped((*command)->summary, "'\\");
        printf("'\n");
        write_options(*command, fish_option);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*write)(void);
    } kinds[] = {
        { "man", write_man }, { "bash", write_bash }, { "zsh", write_zsh }, { "fish", write_fish }
    };
    for (size_t i = 0; argc == 3 && i < ARRAY_LEN(kinds); i++) {
        if (text_equal(argv[1], kinds[i].name) && freopen(argv[2], "w", stdout)) {
            kinds[i].write();
            return fclose(stdout) != 0;
        }
    }
    fputs("usage: reference man|bash|zsh|fish WRITABLE-FILE\n", stderr);
    return EXIT_USAGE;
}
