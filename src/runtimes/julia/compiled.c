#include "runtimes/julia/compiled.h"

#include "base/text.h"
#include "os/clock.h"
#include "runtimes/julia/methods.h"
#include "runtimes/julia/registry.h"

#include <dwarf.h>

// A Julia counts as not understood once it has run its images for a while, and none of their
// functions could be read.
#define RETRY_NS (20 * NS_PER_MS)

enum {
    MOST_TRIES = 6,
    // An attach finds all that was ever published. Only the newest is read before it is sampled.
    MOST_READ_AHEAD = 256,
    MOST_FUNCTIONS_IN_OBJECT = 64,
    MOST_CODE_INSTANCES = 64,
};

static const struct finding_kind not_understood = {
    "julia-not-understood", SEVERITY_WARNING,
    "Auger cannot read the methods of the Julia at {subject}, so what it takes from them, such as "
    "signatures, is missing. It is tested with Julia 1.10 and 1.12, whose libraries must not be "
    "stripped."
};

struct image {
    uint64_t bias;
    struct image_functions functions;
    bool is_read;
};

struct julia_compiled {
    struct julia_reader *reader;
    struct julia_registry registry;
    struct jit_space *jit;
    const struct module *runtime;

    struct u64_map images;    // a module's serial to its struct image
    struct u64_map arguments; // the start of a JIT function to the id of its text
    struct strtab texts;
    struct u64_map tried;                 // the sites whose arguments were looked for
    const struct site *seen_lately[1024]; // few enough to stay in the CPU's cache
    size_t published;                     // how many of the JIT's ranges have been looked at

    int64_t unreadable_ns; // when the runtime was last found not to have started
    int failures;
    int64_t failed_ns;
    bool has_succeeded;
};

// The entry that unpacks a dynamic call's arguments is registered as the method itself is.
static bool is_entry(struct julia_reader *reader, const struct compiled_function *function)
{
    uint64_t code = julia_is(reader, function->code, "CodeInstance")
                        ? function->code
                        : julia_field(reader, function->code, "cache");
    for (int i = 0; code && i < MOST_CODE_INSTANCES;
         i++, code = julia_field(reader, code, "next")) {
        uint64_t entry;
        if (julia_field_bits(reader, code, "invoke", &entry) && entry == function->start)
            return true;
    }
    return false;
}

static void add_bare_function(struct julia_compiled *compiled, uint64_t address)
{
    struct compiled_function found;
    struct julia_method method;
    if (!registry_function_before(&compiled->registry, address, &found) ||
        address - found.start >= found.size ||
        !julia_method_of(compiled->reader, found.code, &method))
        return;
    bool is_glue = is_entry(compiled->reader, &found);
    AUTO_FREE char *name = xasprintf(is_glue ? "jfptr_%s_0" : "%s", method.name);
    jit_space_add(compiled->jit,
                  &(struct jit_function){ .name = name,
                                          .file = method.file,
                                          .publisher = module_path(compiled->runtime),
                                          .start_line = method.line,
                                          .language = DW_LANG_Julia,
                                          .start = found.start,
                                          .size = found.size,
                                          .lines = &(struct jit_line){ .frame_count = 1 },
                                          .line_count = 1,
                                          .frames = &(struct jit_frame){ .line = method.line },
                                          .frame_count = 1 },
                  0);
}

// Julia never frees machine code, so what is found holds for all of the recording.
static void find_unpublished(void *context, uint64_t address)
{
    struct julia_compiled *compiled = context;
    AUTO_VEC buffer object = { 0 };
    julia_reader_start(compiled->reader);
    if (registry_read_object(&compiled->registry, address, &object))
        jit_space_add_object(compiled->jit, buffer_bytes(&object), module_path(compiled->runtime));
    else
        add_bare_function(compiled, address);
}

struct julia_compiled *julia_compiled_create(struct julia_reader *reader,
                                             const struct live_process *process)
{
    struct julia_compiled *compiled = xcalloc(1, sizeof *compiled);
    compiled->reader = compiled->registry.reader = reader;
    compiled->jit = process->jit;
    strtab_init(&compiled->texts);
    return compiled;
}

void julia_compiled_destroy(struct julia_compiled *compiled)
{
    jit_space_set_finder(compiled->jit, NULL, NULL);
    uint64_t serial, value;
    for (size_t at = 0; u64_map_next(&compiled->images, &at, &serial, &value);) {
        struct image *image = (struct image *)(uintptr_t)value;
        u64_map_deinit(&image->functions.indices);
        free(image);
    }
    u64_map_deinit(&compiled->images);
    u64_map_deinit(&compiled->arguments);
    u64_map_deinit(&compiled->tried);
    strtab_deinit(&compiled->texts);
    free(compiled);
}

void julia_compiled_note_runtime(struct julia_compiled *compiled, const struct module *runtime)
{
    compiled->runtime = runtime;
    jit_space_set_finder(compiled->jit, find_unpublished, compiled);
}

void julia_compiled_note_image(struct julia_compiled *compiled, const struct module *image,
                               uint64_t bias)
{
    uint64_t *slot = u64_map_slot(&compiled->images, module_serial(image));
    if (!*slot)
        *slot = (uintptr_t)xcalloc(1, sizeof(struct image));
    ((struct image *)(uintptr_t)*slot)->bias = bias;
}

// 0 for code that has no arguments, or whose method cannot be read.
static str_id read_arguments(struct julia_compiled *compiled, uint64_t code)
{
    AUTO_VEC buffer text = { 0 };
    if (!julia_add_arguments(compiled->reader, code, &text))
        return 0;
    compiled->has_succeeded = true;
    return strtab_add(&compiled->texts, buffer_text(&text));
}

// A process may be gone by the time that its last samples are handled. So the arguments of new code
// are read as soon as it is published, as its object file is.
static void read_ahead(struct julia_compiled *compiled)
{
    size_t count = jit_space_published_count(compiled->jit);
    size_t first = MAX(compiled->published, count - MIN(count, MOST_READ_AHEAD));
    compiled->published = count;
    for (size_t i = first; i < count; i++) {
        uint64_t start, limit, last_code = 0;
        jit_space_published_range(compiled->jit, i, &start, &limit);
        struct compiled_function function;
        str_id text = 0;
        for (int left = MOST_FUNCTIONS_IN_OBJECT;
             left && limit > start &&
             registry_function_before(&compiled->registry, limit - 1, &function) &&
             function.start >= start;
             left--, limit = function.start, last_code = function.code) {
            text = function.code == last_code ? text : read_arguments(compiled, function.code);
            if (text)
                *u64_map_slot(&compiled->arguments, function.start & INT64_MAX) = text;
        }
    }
}

static void set_arguments(struct julia_compiled *compiled, const struct site *site, uint64_t start,
                          str_id text)
{
    if (text)
        module_set_arguments(site->code->owner, start, strtab_text(&compiled->texts, text));
}

static void describe_jit_site(struct julia_compiled *compiled, const struct site *site)
{
    const uint64_t *known = u64_map_find(&compiled->arguments, site->function_start & INT64_MAX);
    struct compiled_function found;
    if (known)
        set_arguments(compiled, site, site->function_start, (str_id)*known);
    else if (registry_function_before(&compiled->registry, site->address, &found) &&
             site->address - found.start < found.size)
        set_arguments(compiled, site, found.start, read_arguments(compiled, found.code));
}

static void describe_image_site(struct julia_compiled *compiled, struct image *image,
                                const struct site *site)
{
    image->is_read =
        image->is_read || registry_read_image(&compiled->registry, image->bias, &image->functions);
    uint64_t code =
        image_code_at(compiled->reader, &image->functions, site->function_start + image->bias);
    set_arguments(compiled, site, site->function_start, code ? read_arguments(compiled, code) : 0);
}

static bool was_seen_lately(struct julia_compiled *compiled, const struct site *site)
{
    const struct site **lately =
        &compiled->seen_lately[(uintptr_t)site / sizeof *site % ARRAY_LEN(compiled->seen_lately)];
    bool was_seen = *lately == site;
    *lately = site;
    return was_seen;
}

static void describe_sites(struct julia_compiled *compiled, const struct trace *trace)
{
    vec_for_each (frame, &trace->frames) {
        const struct site *site = frame->site;
        struct module *module = was_seen_lately(compiled, site) ? NULL : site->code->owner;
        if (!module)
            continue;
        struct image *image = u64_map_pointer(&compiled->images, module_serial(module));
        if ((!image && !site->code->is_jit) || module_arguments(module, site->function_start) ||
            (*u64_map_slot(&compiled->tried, (uintptr_t)site))++)
            continue;
        if (image)
            describe_image_site(compiled, image, site);
        else
            describe_jit_site(compiled, site);
    }
}

static bool runs_image(const struct julia_compiled *compiled, const struct trace *trace)
{
    vec_for_each (frame, &trace->frames)
        if (frame->site->code->owner &&
            u64_map_find(&compiled->images, module_serial(frame->site->code->owner)))
            return true;
    return false;
}

static void count_failure(struct julia_compiled *compiled, struct live_process *process,
                          int64_t time_ns, const struct trace *trace)
{
    if (compiled->has_succeeded || time_ns - compiled->failed_ns < RETRY_NS ||
        !runs_image(compiled, trace) || !julia_reader_is_alive(compiled->reader))
        return;
    compiled->failed_ns = time_ns;
    if (++compiled->failures == MOST_TRIES)
        process->report(process, (struct finding){ .kind = &not_understood,
                                                   .subject = module_path(compiled->runtime) });
}

void julia_compiled_describe(struct julia_compiled *compiled, struct live_process *process,
                             int64_t time_ns, const struct trace *trace)
{
    if (!compiled->runtime || compiled->failures >= MOST_TRIES)
        return;
    if (time_ns < compiled->unreadable_ns)
        return;
    if (julia_reader_start(compiled->reader) == JULIA_READABLE) {
        read_ahead(compiled);
        describe_sites(compiled, trace);
    } else {
        compiled->unreadable_ns = target_now_ns(process->memory.target);
    }
    count_failure(compiled, process, time_ns, trace);
}
