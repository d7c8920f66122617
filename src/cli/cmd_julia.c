// `auger julia`: the back end that the Julia package runs. julia_bridge/script.h has the protocol.
#include "base/text.h"
#include "capture/agent/source.h"
#include "capture/engine.h"
#include "cli/options.h"
#include "cli/output_file.h"
#include "cli/view.h"
#include "formats/pprof_write.h"
#include "formats/read.h"
#include "julia_bridge/advice.h"
#include "julia_bridge/script.h"
#include "os/claim.h"
#include "os/file.h"
#include "os/mapped_file.h"
#include "symbols/module.h"

#include <errno.h>
#include <inttypes.h>

static bool greet(buffer *out, struct error *error)
{
    AUTO_FREE char *agent = system_without_agent ? xstrdup("") : agent_library_path(error);
    if (agent)
        buffer_printf(out, SCRIPT_HEADER "\n%s\n", agent);
    return agent;
}

static bool ask(buffer *out, struct error *error)
{
    AUTO_PROFILE struct profile *recording = format_read_file("-", error);
    if (recording)
        script_add_questions(recording, out);
    return recording;
}

static void list_warnings(struct profile *profile)
{
    vec_for_each (finding, &profile->attached.findings) {
        if (finding->severity != SEVERITY_WARNING)
            continue;
        AUTO_FREE char *sentence = advice_sentence(profile, *finding);
        AUTO_VEC buffer line = { 0 };
        text_add_printable(&line, sentence);
        fprintf(stderr, "%s\t%s\n", profile_text(profile, finding->code), buffer_text(&line));
    }
}

static bool build(bool with_codes, buffer *out, struct error *error)
{
    AUTO_VEC buffer script = { 0 };
    if (!file_read_fd(STDIN_FILENO, FORMAT_MAX_SIZE, &script))
        return error_set(error, "standard input: %s", strerror(errno));
    AUTO_PROFILE struct profile *profile = script_run(buffer_bytes(&script), error);
    if (!profile)
        return false;
    if (with_codes)
        list_warnings(profile);
    else
        say_warnings(profile);
    pprof_write(profile, out);
    return true;
}

static bool find_symbol(const char *path, const char *name, buffer *out, struct error *error)
{
    AUTO_CLOSE int fd = open_regular_file(path);
    if (fd < 0)
        return error_set(error, "%s: %s", path, strerror(errno));
    struct module *module = module_open_file(fd, path);
    uint64_t address = 0;
    bool found = module_find_symbol(module, name, true, &address);
    module_destroy(module);
    buffer_printf(out, "%" PRIu64 "\n", address);
    return found || error_set(error, "%s has no symbol %s", path, name);
}

static int run(const struct command *command, int argc, char **argv)
{
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int id = option_next(&parser);
    if (id != OPTION_END)
        return id == OPTION_HELP ? EXIT_OK : EXIT_USAGE;
    char **words = parser.operands;
    const char *alone = parser.operand_count == 1 ? words[0] : "";
    AUTO_VEC buffer out = { 0 };
    struct error error;
    bool ok = true;
    if (text_equal(alone, "hello"))
        ok = greet(&out, &error);
    else if (text_equal(alone, "revision"))
        buffer_add_text(&out, SCRIPT_REVISION "\n");
    else if (text_equal(alone, "questions"))
        ok = ask(&out, &error);
    else if (text_equal(alone, "build"))
        ok = build(false, &out, &error);
    else if (text_equal(alone, "build-with-codes"))
        ok = build(true, &out, &error);
    else if (parser.operand_count == 2 && text_equal(words[0], "claim"))
        ok = claim_take_for(STDIN_FILENO, words[1]) ||
             claim_refused(words[1], "out=\"...\"", &error);
    else if (parser.operand_count == 3 && text_equal(words[0], "symbol"))
        ok = find_symbol(words[1], words[2], &out, &error);
    else
        return command_misused(command, "this command serves the Julia package; to record a "
                                        "script, use: auger record -- julia script.jl");
    return ok && output_write(NULL, buffer_bytes(&out), &error) ? EXIT_OK : command_failed(&error);
}

const struct command julia_command = {
    .name = "julia",
    .summary = "Serve the Julia package, which runs this by itself",
    .usage =
        "hello | revision | questions | build | build-with-codes | claim FILE | symbol FILE NAME",
    .details = "This command is internal to Auger.jl, and may change with any release.",
    .examples = "auger julia hello",
    .groups = (const struct option_group *const[]){ NULL },
    .run = run,
};
