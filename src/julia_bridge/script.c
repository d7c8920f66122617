#include "julia_bridge/script.h"

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/text.h"
#include "formats/read.h"
#include "julia_bridge/restack.h"
#include "julia_bridge/section.h"
#include "profile/merge.h"

#include <dwarf.h>

struct interpreter {
    struct cursor input;
    buffer line;
    VEC(const char *) fields;
    size_t next_field;
    bool has_bad_field;

    struct section_builder section; // open when it has a profile
    struct profile *sum;
    struct profile *notes; // holds the warnings and patterns until there is a sum
    bool without_native_frames, with_type_frames, with_bare_names;
};

static void interpreter_deinit(struct interpreter *interpreter)
{
    vec_free(&interpreter->line);
    vec_free(&interpreter->fields);
    section_deinit(&interpreter->section);
    profile_destroy(interpreter->sum);
    profile_destroy(interpreter->notes);
}

static void unescape(char *text)
{
    char *out = text;
    for (; *text; text++) {
        bool is_escape = text[0] == '\\' && text[1];
        text += is_escape;
        *out++ = (char)(is_escape && *text == 't'   ? '\t'
                        : is_escape && *text == 'n' ? '\n'
                                                    : *text);
    }
    *out = '\0';
}

static bool read_record(struct interpreter *interpreter, struct error *error)
{
    struct cursor *input = &interpreter->input;
    const uint8_t *end = input->left ? memchr(input->at, '\n', input->left) : NULL;
    if (!end)
        return error_set(error, "it is cut off");
    size_t size = (size_t)(end - input->at);
    interpreter->line.len = interpreter->fields.len = interpreter->next_field = 0;
    buffer_add(&interpreter->line, cursor_skip(input, size + 1), size);
    char *rest = buffer_text(&interpreter->line);
    for (char *field; (field = strsep(&rest, "\t"));) {
        unescape(field);
        vec_push(&interpreter->fields, field);
    }
    return true;
}

static bool has_fields(const struct interpreter *interpreter)
{
    return interpreter->next_field < interpreter->fields.len;
}

// A field that is missing or out of range sets `has_bad_field`.
static const char *take_text(struct interpreter *interpreter)
{
    interpreter->has_bad_field |= !has_fields(interpreter);
    return has_fields(interpreter) ? interpreter->fields.items[interpreter->next_field++] : "";
}

static int64_t take_number(struct interpreter *interpreter, int64_t most)
{
    int64_t value = 0;
    bool ok = text_parse_i64(take_text(interpreter), &value) && value >= 0 && value <= most;
    interpreter->has_bad_field |= !ok;
    return ok ? value : 0;
}

static bool fields_were_good(const struct interpreter *interpreter, struct error *error)
{
    return (!interpreter->has_bad_field && !has_fields(interpreter)) ||
           error_set(error, "its fields are not those of a %s record",
                     interpreter->fields.items[0]);
}

// A merge keeps only common metrics, but one worker that fell back must not cost the others theirs.
static void add_missing_metrics(struct profile *profile, const struct profile *other)
{
    vec_for_each (metric, &other->metrics) {
        const char *name = profile_text(other, metric->name);
        if (profile_find_metric(profile, name) >= 0)
            continue;
        uint32_t added = profile_add_metric(profile, name, profile_text(other, metric->unit));
        int cpu = text_equal(name, METRIC_WALL) ? profile_find_metric(profile, METRIC_CPU) : -1;
        for (uint32_t id = 0; cpu >= 0 && id < profile->samples.len; id++)
            profile_values(profile, id)[added] = profile_values(profile, id)[cpu];
    }
}

static bool end_section(struct interpreter *interpreter, struct error *error)
{
    struct section_builder *section = &interpreter->section;
    if (!section->profile)
        return true;
    section_finish(section);
    bool ok = true;
    if (interpreter->sum) {
        add_missing_metrics(interpreter->sum, section->profile);
        add_missing_metrics(section->profile, interpreter->sum);
        ok = profile_merge(interpreter->sum, section->profile, error);
    } else {
        interpreter->sum = section->profile;
        section->profile = NULL;
    }
    section_deinit(section);
    return ok;
}

static bool run_recording(struct interpreter *interpreter, struct error *error)
{
    size_t size = (size_t)take_number(interpreter, INT64_MAX);
    if (!fields_were_good(interpreter, error) || !end_section(interpreter, error))
        return false;
    struct bytes content = { cursor_skip(&interpreter->input, size), size };
    if (interpreter->input.bad)
        return error_set(error, "it is cut off");
    struct profile *profile = format_read(content, "the recording", error);
    if (profile)
        section_init(&interpreter->section, profile, true);
    return profile;
}

static bool run_collected(struct interpreter *interpreter, struct error *error)
{
    if (!end_section(interpreter, error))
        return false;
    struct profile *profile = profile_create();
    section_init(&interpreter->section, profile, false);
    profile_set_fact(profile, FACT_HOST, take_text(interpreter));
    profile_set_fact(profile, FACT_ARCHITECTURE, ARCH_NAME);
    profile->period = take_number(interpreter, INT64_MAX);
    if (profile->period) {
        profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
        profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
        profile->period_type = vec_last(&profile->metrics);
        profile->default_metric = profile->period_type.name;
    }
    if (take_number(interpreter, 1) || !profile->period) {
        profile_add_metric(profile, METRIC_ALLOC_OBJECTS, UNIT_COUNT);
        profile_add_metric(profile, METRIC_ALLOC_SPACE, UNIT_BYTES);
        profile->default_metric = profile->default_metric ?: vec_last(&profile->metrics).name;
    }
    profile->start_unix_ns = take_number(interpreter, INT64_MAX / 2);
    profile->duration_ns = take_number(interpreter, INT64_MAX / 2);
    return true;
}

static bool run_walltime(struct interpreter *interpreter, struct error *error)
{
    return section_count_wall_time(&interpreter->section, error);
}

static bool run_process(struct interpreter *interpreter, struct error *error)
{
    (void)error;
    uint32_t pid = (uint32_t)take_number(interpreter, INT32_MAX);
    const char *rank = take_text(interpreter);
    section_begin_process(&interpreter->section, pid, rank, take_text(interpreter));
    // Profile.Allocs has sampled what the recorder could not.
    if (interpreter->sum && !interpreter->section.is_recording &&
        profile_find_metric(interpreter->section.profile, METRIC_ALLOC_SPACE) >= 0) {
        forget_heap_coverage(interpreter->sum, pid);
        profile_remove_findings(interpreter->sum,
                                &(struct finding_kind){ .code = "heap-not-measured" });
    }
    return true;
}

static bool run_place(struct interpreter *interpreter, struct error *error)
{
    uint64_t key = (uint64_t)take_number(interpreter, INT64_MAX);
    struct described_code code = { .path = take_text(interpreter) };
    code.symbol = take_text(interpreter);
    const char *arguments = take_text(interpreter);
    do {
        struct source_frame frame = { .name = take_text(interpreter), .linkage_name = "" };
        frame.file = take_text(interpreter);
        frame.line = (uint32_t)take_number(interpreter, INT32_MAX);
        frame.start_line = (uint32_t)take_number(interpreter, INT32_MAX);
        frame.language = take_number(interpreter, 1) ? DW_LANG_Julia : 0;
        vec_push(&code.frames, frame);
    } while (has_fields(interpreter));
    bool ok = fields_were_good(interpreter, error) &&
              section_add_place(&interpreter->section, key, code, arguments, error);
    vec_free(&code.frames);
    return ok;
}

static bool run_sample(struct interpreter *interpreter, struct error *error)
{
    struct collected_sample sample = { .count = take_number(interpreter, INT64_MAX) };
    sample.cpu_ns = take_number(interpreter, INT64_MAX);
    sample.objects = take_number(interpreter, INT64_MAX);
    sample.bytes = take_number(interpreter, INT64_MAX);
    sample.thread = take_text(interpreter);
    sample.task = take_text(interpreter);
    sample.type = take_text(interpreter);
    sample.is_sleeping = take_number(interpreter, 1);
    sample.shared = (size_t)take_number(interpreter, INT32_MAX);
    AUTO_VEC u64_vec keys = { 0 };
    while (has_fields(interpreter))
        vec_push(&keys, (uint64_t)take_number(interpreter, INT64_MAX));
    sample.keys = keys.items;
    sample.depth = keys.len;
    return fields_were_good(interpreter, error) &&
           section_add_sample(&interpreter->section, &sample, error);
}

static bool run_omit(struct interpreter *interpreter, struct error *error)
{
    (void)error;
    section_omit_process(&interpreter->section, (uint32_t)take_number(interpreter, INT32_MAX));
    return true;
}

static bool add_warning(struct interpreter *interpreter, const char *code, struct error *error)
{
    if (!finding_code_is_valid(code))
        return error_set(error, "'%.40s' is no code of a finding", code);
    struct finding_kind kind = { code, SEVERITY_WARNING, "{detail}" };
    profile_add_finding(interpreter->notes,
                        (struct finding){ .kind = &kind, .detail = take_text(interpreter) });
    return true;
}

static bool run_finding(struct interpreter *interpreter, struct error *error)
{
    return add_warning(interpreter, take_text(interpreter), error);
}

static bool run_warning(struct interpreter *interpreter, struct error *error)
{
    return add_warning(interpreter, "julia-package", error);
}

static bool run_option(struct interpreter *interpreter, struct error *error)
{
    const char *name = take_text(interpreter);
    struct profile *notes = interpreter->notes;
    if (text_equal(name, "from_c"))
        interpreter->without_native_frames = !take_number(interpreter, 1);
    else if (text_equal(name, "full_signatures"))
        interpreter->with_bare_names = !take_number(interpreter, 1);
    else if (text_equal(name, "frame_for_type"))
        interpreter->with_type_frames = take_number(interpreter, 1);
    else if (text_equal(name, "drop_frames"))
        notes->drop_frames = profile_string(notes, take_text(interpreter));
    else if (text_equal(name, "keep_frames"))
        notes->keep_frames = profile_string(notes, take_text(interpreter));
    else
        return error_set(error, "there is no option '%s'", name);
    return true;
}

static bool run_record(struct interpreter *interpreter, struct error *error)
{
    static const struct {
        const char *name;
        bool (*run)(struct interpreter *interpreter, struct error *error);
        bool needs_section;
    } kinds[] = {
        { "recording", run_recording, false }, { "collected", run_collected, false },
        { "process", run_process, true },      { "place", run_place, true },
        { "sample", run_sample, true },        { "omit", run_omit, true },
        { "warning", run_warning, false },     { "option", run_option, false },
        { "finding", run_finding, false },     { "walltime", run_walltime, true },
    };
    const char *name = take_text(interpreter);
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        if (!text_equal(name, kinds[i].name))
            continue;
        if (kinds[i].needs_section && !interpreter->section.profile)
            return error_set(error, "a %s record is outside any section", name);
        return kinds[i].run(interpreter, error) && fields_were_good(interpreter, error);
    }
    return error_set(error, "there is no record '%.40s'", name);
}

// A signature is the name, then any arguments, then for a closure " in " and its holder. This comes
// last, since the profile's index of functions goes by their names.
static void add_arguments_to_names(struct profile *profile)
{
    vec_for_each (function, &profile->functions) {
        const char *signature = profile_text(profile, function->signature);
        const char *arguments =
            signature + strnlen(signature, strlen(profile_text(profile, function->name)));
        if (*arguments != '(')
            continue;
        AUTO_FREE char *name = xstrdup(signature);
        char *end = strrchr(name, ')');
        if (end)
            end[1] = '\0';
        function->name = profile_string(profile, name);
    }
}

static void apply_options(const struct interpreter *interpreter, struct profile *sum)
{
    const struct profile *notes = interpreter->notes;
    profile_merge_findings(sum, notes);
    sum->drop_frames = profile_string(sum, profile_text(notes, notes->drop_frames));
    sum->keep_frames = profile_string(sum, profile_text(notes, notes->keep_frames));
    if (interpreter->without_native_frames)
        restack_without_native_frames(sum);
    if (interpreter->with_type_frames)
        restack_with_type_frames(sum);
    if (!interpreter->with_bare_names)
        add_arguments_to_names(sum);
}

struct profile *script_run(struct bytes script, struct error *error)
{
    CLEANUP(interpreter_deinit)
    struct interpreter interpreter = { .input = cursor_over(script), .notes = profile_create() };
    if (!read_record(&interpreter, error) || !text_equal(take_text(&interpreter), SCRIPT_HEADER)) {
        error_format(error, "the input is not from this version of the Julia package; install the "
                            "program and the package from one release");
        return NULL;
    }
    for (size_t number = 2; interpreter.input.left; number++) {
        if (!read_record(&interpreter, error) || !run_record(&interpreter, error)) {
            error_add_context(error, "record %zu from the Julia package", number);
            return NULL;
        }
    }
    if (!end_section(&interpreter, error))
        return NULL;
    struct profile *sum = interpreter.sum;
    if (sum)
        apply_options(&interpreter, sum);
    else
        error_format(error, "the Julia package sent no recording");
    interpreter.sum = NULL;
    return sum;
}
