// The label `package`: the name in the PkgId that the innermost of Base's loaders was given.
//
// A PkgId is passed by address. Since Julia 1.12 its name is passed apart, in an array of the
// struct's references, and a function soon forgets where that array is.
#include "runtimes/julia/causes_internal.h"

#include "arch/arguments.h"
#include "base/text.h"
#include "runtimes/runtime.h"

#include <ctype.h>

enum {
    LONGEST_NAME = 128,
    NAME_OFFSET = 24, // after an optional UUID
    MOST_KEYWORDS = 3 // which come before the PkgId in the body of a method
};

enum loader {
    LOADS = 1,
    PRECOMPILES
};

void loading_deinit(struct loading *loading)
{
    u64_map_deinit(&loading->loaders);
    u64_map_deinit(&loading->names);
}

static void note_function(void *context, const char *symbol, uint64_t address)
{
    static const char *const loaders[] = { "_require*",
                                           "__require_prelocked*",
                                           "compilecache*",
                                           "require_stdlib*",
                                           "_tryrequire_from_serialized*",
                                           "_include_from_serialized*",
                                           NULL };
    struct loading *loading = context;
    if (!text_starts_with(symbol, "julia_") || address > INT64_MAX)
        return;
    symbol += strlen("julia_");
    symbol += text_starts_with(symbol, "YY.") ? strlen("YY.") : 0; // a keyword body's '#'
    if (text_starts_with(symbol, "include_package_for_output_"))
        *u64_map_slot(&loading->loaders, address) = PRECOMPILES;
    else if (*symbol && strchr("_cr", *symbol) && name_matches_any(symbol, loaders))
        *u64_map_slot(&loading->loaders, address) = LOADS;
}

void loading_note_system_image(struct loading *loading, const struct module *image)
{
    loading->system_image = image;
    module_list_functions(image, note_function, loading);
}

static bool is_identifier(const buffer *name)
{
    vec_for_each (byte, name)
        if (isascii(*byte) && !isalnum(*byte) && *byte != '_')
            return false;
    return name->len < LONGEST_NAME;
}

// The process may have ended, and then an earlier reading of the same String serves.
static const char *name_in(struct loading *loading, const struct julia_sample *sample,
                           uint64_t string)
{
    AUTO_VEC buffer name = { 0 };
    struct {
        uint64_t length;
        char text[LONGEST_NAME];
    } now;
    if (string > INT64_MAX)
        return NULL;
    size_t size = julia_read_some(sample->reader, string, &now, sizeof now);
    const char *known = u64_map_pointer(&loading->names, string);
    if (size < sizeof now.length)
        return known;
    if (!now.length || now.length >= LONGEST_NAME)
        return NULL;
    if (known && now.length == strlen(known) && size >= sizeof now.length + now.length &&
        memcmp(now.text, known, now.length) == 0)
        return known;
    if (!julia_add_string(sample->reader, string, LONGEST_NAME, &name) || !is_identifier(&name))
        return NULL;
    const char *label = julia_sample_label(sample, &name);
    *u64_map_slot(&loading->names, string) = (uintptr_t)label;
    return label;
}

static const char *name_passed_apart(struct loading *loading, const struct julia_sample *sample,
                                     size_t frame)
{
    const char *name = NULL;
    struct frame_value string;
    for (unsigned index = 1; !name && index < REGISTER_ARGUMENTS; index++)
        if (julia_sample_argument(sample, frame, index + ARGUMENT_POINTEE, &string))
            name = name_in(loading, sample, string.value);
    return name;
}

static const char *name_in_struct(struct loading *loading, const struct julia_sample *sample,
                                  size_t frame)
{
    const char *name = NULL;
    struct frame_value id;
    for (unsigned index = 0; !name && index <= MOST_KEYWORDS; index++) {
        uint64_t string;
        if (!julia_sample_argument(sample, frame, index, &id))
            continue;
        if (!stack_view_read(&sample->process->stack, id.value + NAME_OFFSET, &string))
            string = julia_word(sample->reader, id.value + NAME_OFFSET);
        name = name_in(loading, sample, string);
    }
    return name;
}

// Where names are passed apart, the struct's own word for the name holds whatever was there before.
static const char *package_of(struct loading *loading, const struct julia_sample *sample,
                              size_t frame)
{
    const char *name =
        loading->style == IN_STRUCT ? NULL : name_passed_apart(loading, sample, frame);
    if (name)
        loading->style = APART;
    else if (loading->style != APART && (name = name_in_struct(loading, sample, frame)))
        loading->style = IN_STRUCT;
    return name;
}

static enum loader loader_at(struct loading *loading, const struct site *site)
{
    if (!loading->system_image || site->code->owner != loading->system_image)
        return 0;
    const uint64_t *loader = u64_map_find(&loading->loaders, site->function_start);
    return loader ? (enum loader) * loader : 0;
}

static void name_worker(struct loading *loading, const struct julia_sample *sample, size_t frame)
{
    const char *package = package_of(loading, sample, frame);
    if (!package)
        return;
    AUTO_FREE char *part = xasprintf("precompiling %s", package);
    sample->process->tell_part(sample->process, 0, part);
    sample->process->label_all(sample->process, LABEL_PACKAGE, package);
    loading->is_worker = true;
}

void loading_label(struct loading *loading, const struct julia_sample *sample)
{
    struct trace *trace = sample->trace;
    for (size_t i = 0; i < trace->frames.len; i++) {
        enum loader loader = loader_at(loading, trace->frames.items[i].site);
        if (loader == PRECOMPILES && !loading->is_worker)
            name_worker(loading, sample, i);
        else if (loader == LOADS && !trace->labels.package)
            trace->labels.package = package_of(loading, sample, i);
    }
}
