#include "symbols/locator.h"

#include "base/text.h"
#include "base/windows_path.h"
#include "symbols/demangle.h"
#include "symbols/module_internal.h"
#include "symbols/name_warnings.h"

#include <inttypes.h>

// A run may sample thousands of JIT objects and programs, and is soon done with most.
enum {
    MAX_OPEN_READERS = 192
};

struct open_reader {
    const struct module *module;
    struct module_reader *reader;
    uint64_t last_use;
    bool has_warned;
};

struct known_function {
    uint32_t id; // 0 for a frame that is no function
    bool is_expansion, is_told_by_line;
    uint32_t true_line;
};

struct locator {
    struct profile *profile;
    struct locator_options options;
    struct source_finder *sources;
    VEC(struct open_reader) readers;
    uint64_t uses;
    VEC(struct known_function) known;
    // By a hash of all that decides them: an index into `known`, and a file's string.
    struct u64_map functions, files;
    struct u64_map folded; // by a hash of a function and its code: what stands for it
    frame_vec frames;
};

struct locator *locator_create(struct profile *profile, const struct locator_options *options)
{
    struct locator *locator = xcalloc(1, sizeof *locator);
    locator->profile = profile;
    locator->options = *options;
    locator->sources = source_finder_create(NULL, &(struct source_options){ 0 });
    return locator;
}

void locator_destroy(struct locator *locator)
{
    if (!locator)
        return;
    vec_for_each (open, &locator->readers)
        module_reader_destroy(open->reader);
    vec_free(&locator->readers);
    vec_free(&locator->frames);
    vec_free(&locator->known);
    u64_map_deinit(&locator->functions);
    u64_map_deinit(&locator->files);
    u64_map_deinit(&locator->folded);
    source_finder_destroy(locator->sources);
    free(locator);
}

struct source_finder *locator_sources(struct locator *locator)
{
    return locator->sources;
}

static struct open_reader *open_reader(struct locator *locator, const struct module *module)
{
    struct open_reader *oldest = NULL;
    vec_for_each (open, &locator->readers) {
        if (open->module == module) {
            open->last_use = ++locator->uses;
            return open;
        }
        // Files are dear to open again, so JIT objects go first.
        bool is_jit = module_is_jit(open->module);
        if (!oldest ||
            (is_jit == module_is_jit(oldest->module) ? open->last_use < oldest->last_use : is_jit))
            oldest = open;
    }
    if (locator->readers.len < MAX_OPEN_READERS) {
        vec_resize(&locator->readers, locator->readers.len + 1);
        oldest = &vec_last(&locator->readers);
    }
    module_reader_destroy(oldest->reader);
    *oldest = (struct open_reader){
        .module = module,
        .reader =
            module_reader_create(module, locator->options.search, locator->options.names_only),
        .last_use = ++locator->uses,
    };
    return oldest;
}

struct module_reader *locator_reader(struct locator *locator, const struct module *module)
{
    return open_reader(locator, module)->reader;
}

static void warn_once(struct locator *locator, struct open_reader *open)
{
    if (!open->has_warned)
        open->has_warned =
            name_warnings_add(locator->profile, open->module, module_reader_problem(open->reader));
}

bool locator_fetch(struct locator *locator, const struct module *module, struct debuginfod *servers)
{
    if (!module_reader_lacks_debug_file(locator_reader(locator, module)))
        return false;
    struct search_path search = locator->options.search;
    search.servers = servers;
    struct module_reader *reader = module_reader_create(module, search, false);
    if (module_reader_lacks_debug_file(reader)) {
        module_reader_destroy(reader);
        return false;
    }
    struct open_reader *open = open_reader(locator, module);
    module_reader_destroy(open->reader);
    open->reader = reader;
    open->has_warned = false;
    name_warnings_remove(locator->profile, module->path);
    return true;
}

static struct source_text read_source(void *finder, const char *path)
{
    const struct source_file *file =
        path_is_absolute(path) ? source_finder_find(finder, path) : NULL;
    return file ? (struct source_text){ file->lines, file->line_count } : (struct source_text){ 0 };
}

static bool module_defines(const struct raw_function *function, const char *symbol)
{
    uint64_t address;
    return module_find_symbol(function->binary, symbol, true, &address);
}

static void refine(struct locator *locator, const struct module *module,
                   struct raw_function *function, struct arena *scratch)
{
    function->module = module->path;
    function->publisher = module->publisher;
    function->read_source = read_source;
    function->module_defines = module_defines;
    function->binary = module;
    function->context = locator->sources;
    if (locator->options.refine)
        locator->options.refine(function, scratch);
}

// Never UINT64_MAX, so fit for a key.
static uint64_t key_in_module(uint64_t hash, const struct module *module)
{
    return hash_mix_text(hash_mix_text(hash, module->path), module->publisher) >> 1;
}

// The symbol whose demangling, or else whose very text, names the function; "" if its name in
// the debug information does.
static const char *system_name_of(const struct source_frame *frame, const char *symbol,
                                  struct arena *scratch)
{
    const char *bare = symbol_without_suffixes(symbol, scratch);
    const char *linkage = symbol_without_suffixes(frame->linkage_name, scratch);
    if (!*frame->name)
        return *linkage ? linkage : bare;
    if (demangle(linkage, scratch))
        return linkage;
    // C libraries define __libc_malloc, and export it as malloc.
    size_t marks = strspn(frame->name, "_");
    if (marks >= 2 && *bare && !demangle(bare, scratch) &&
        (strspn(bare, "_") < marks || text_starts_with(frame->name, bare)))
        return bare;
    // GCC names an outlined body, as of an OpenMP region, after its function's symbol.
    return strstr(frame->name, "._omp_fn.") || text_starts_with(frame->name, "_Z") ? frame->name
                                                                                   : "";
}

static struct known_function make_function(struct locator *locator, const struct module *module,
                                           const struct source_frame *frame, const char *symbol,
                                           bool is_inlined)
{
    struct arena scratch = { 0 };
    const char *system_name = system_name_of(frame, is_inlined ? "" : symbol, &scratch);
    const char *demangled = demangle(system_name, &scratch);
    const char *plain = *system_name ? system_name : frame->name;
    struct raw_function raw = {
        .name = demangled ? demangled : plain,
        .file = frame->file,
        .start_line = frame->start_line,
        .symbol = symbol,
        .is_inlined = is_inlined,
        .declared_name = frame->name,
        .language = frame->language,
        .line = frame->line,
    };
    if (module->kind == MODULE_JIT_FUNCTION && *frame->name)
        raw.name = frame->name;
    refine(locator, module, &raw, &scratch);

    struct profile *profile = locator->profile;
    struct known_function made = { 0, raw.is_expansion, raw.is_told_by_line, raw.true_line };
    if (!raw.is_told_by_line || !frame->lacks_line) {
        struct function function = { .start_line = raw.start_line, .origin = raw.origin };
        function.name = profile_string(profile, raw.name);
        function.system_name = demangled ? profile_string(profile, system_name) : function.name;
        function.file = profile_string(profile, raw.file);
        function.signature = profile_string(profile, raw.signature);
        made.id = profile_function(profile, function);
    }
    arena_deinit(&scratch);
    return made;
}

static struct known_function function_of(struct locator *locator, const struct module *module,
                                         const struct source_frame *frame, const char *symbol,
                                         bool is_inlined)
{
    uint64_t hash = hash_mix(frame->start_line, frame->language);
    hash = hash_mix_text(hash_mix_text(hash_mix_text(hash, frame->name), frame->linkage_name),
                         frame->file);
    uint64_t key = key_in_module(is_inlined ? hash : hash_mix_text(hash, symbol), module);
    uint64_t key_at_line = hash_mix(key, frame->lacks_line ? 1 : frame->line + UINT64_C(2)) >> 1;
    const uint64_t *index = u64_map_find(&locator->functions, key);
    if (index && locator->known.items[*index].is_told_by_line)
        index = u64_map_find(&locator->functions, key_at_line);
    if (index)
        return locator->known.items[*index];
    struct known_function made = make_function(locator, module, frame, symbol, is_inlined);
    *u64_map_slot(&locator->functions, key) = locator->known.len;
    if (made.is_told_by_line)
        *u64_map_slot(&locator->functions, key_at_line) = locator->known.len;
    vec_push(&locator->known, made);
    return made;
}

// A macro's arguments are the caller's own text. So `f`, then `@simd`, then `f` again is just `f`,
// at the inner line. `lines` still has the outermost first.
static void add_line(line_vec *lines, size_t *last_call, struct known_function function,
                     uint32_t line)
{
    if (!function.is_expansion)
        *last_call = lines->len;
    for (size_t i = *last_call; i < lines->len; i++)
        if (lines->items[i].function == function.id)
            lines->len = i;
    vec_push(lines, (struct line){ .function = function.id, .line = line });
}

static void reverse(line_vec *lines)
{
    for (size_t i = 0; i < lines->len / 2; i++) {
        struct line outer = lines->items[i];
        lines->items[i] = lines->items[lines->len - 1 - i];
        lines->items[lines->len - 1 - i] = outer;
    }
}

static void make_lines(struct locator *locator, const struct module *module, const char *symbol,
                       const frame_vec *frames, line_vec *lines)
{
    const struct source_frame *outer = &vec_last(frames);
    lines->len = 0;
    size_t last_call = 0;
    for (size_t i = frames->len; i-- > 0;) {
        const struct source_frame *frame = &frames->items[i];
        if (frame != outer && !*frame->name && !*frame->linkage_name)
            continue;
        struct known_function function =
            function_of(locator, module, frame, symbol, frame != outer);
        if (function.id || frame == outer)
            add_line(lines, &last_call, function, function.true_line ?: frame->line);
    }
    reverse(lines);
}

void locator_described_lines(struct locator *locator, const struct described_code *code,
                             line_vec *lines)
{
    struct module module = { .path = (char *)code->path, .publisher = code->publisher };
    make_lines(locator, &module, code->symbol, &code->frames, lines);
}

// "f or g". The first is the one whose file and lines the debug information gives.
static uint32_t name_folded(struct locator *locator, const struct module *module, uint32_t id,
                            const string_vec *names)
{
    enum {
        MOST_NAMES = 4
    };
    struct function function = locator->profile->functions.items[id];
    const char *own = profile_text(locator->profile, function.name);
    AUTO_VEC buffer text = { 0 };
    buffer_add_text(&text, own);
    size_t count = 1;
    vec_for_each (name, names)
        if (!text_equal(*name, own) && count++ < MOST_NAMES)
            buffer_printf(&text, " or %s", *name);
    if (count > MOST_NAMES)
        buffer_printf(&text, " or %zu more", count - MOST_NAMES);
    function.name = function.system_name = profile_string(locator->profile, buffer_text(&text));
    name_warnings_note_folding(locator->profile, module);
    return profile_function(locator->profile, function);
}

static uint32_t with_folded_names(struct locator *locator, const struct open_reader *open,
                                  const struct symbol *symbol, uint32_t id)
{
    if (!*symbol->name || locator->profile->functions.items[id].origin != ORIGIN_NATIVE)
        return id;
    uint64_t key = hash_mix(hash_mix(open->module->serial, symbol->start), id) >> 1;
    uint64_t *known = u64_map_slot(&locator->folded, key);
    if (!*known) {
        CLEANUP(string_vec_free) string_vec names = { 0 };
        module_reader_folded_names(open->reader, symbol, &names);
        *known = names.len ? name_folded(locator, open->module, id, &names) : id;
    }
    return (uint32_t)*known;
}

bool locator_lines(struct locator *locator, const struct module *module, uint64_t address,
                   line_vec *lines)
{
    struct open_reader *open = open_reader(locator, module);
    struct symbol symbol;
    if (!module_reader_symbol(open->reader, address, &symbol))
        symbol = (struct symbol){ "", address, address };
    frame_vec *frames = &locator->frames;
    frames->len = 0;
    module_reader_frames(open->reader, address, frames);
    warn_once(locator, open);

    if (!frames->len)
        vec_push(frames, (struct source_frame){ .name = "", .linkage_name = "", .file = "" });
    struct source_frame *outer = &vec_last(frames);
    bool has_name = *outer->name || *outer->linkage_name || *symbol.name;
    AUTO_FREE char *offset_name =
        has_name ? NULL : xasprintf("%s+0x%" PRIx64, path_basename(module->path), symbol.start);
    if (offset_name)
        outer->name = offset_name;

    make_lines(locator, module, symbol.name, frames, lines);
    vec_last(lines).function = with_folded_names(locator, open, &symbol, vec_last(lines).function);
    const char *arguments = module_arguments(module, symbol.start);
    if (arguments)
        vec_last(lines).function =
            profile_specialization(locator->profile, vec_last(lines).function, arguments);
    return has_name;
}

str_id locator_file(struct locator *locator, const struct module *module,
                    const struct line_row *row)
{
    uint64_t key = key_in_module(hash_mix_text(row->language, row->file), module);
    const uint64_t *cached = u64_map_find(&locator->files, key);
    if (cached)
        return (str_id)*cached;
    struct arena scratch = { 0 };
    struct raw_function raw = {
        .name = "", .file = row->file, .symbol = "", .is_inlined = true, .language = row->language
    };
    refine(locator, module, &raw, &scratch);
    str_id file = profile_string(locator->profile, raw.file);
    arena_deinit(&scratch);
    *u64_map_slot(&locator->files, key) = file;
    return file;
}

str_id locator_symbol_name(struct locator *locator, const struct module *module, const char *symbol)
{
    struct arena scratch = { 0 };
    struct raw_function raw = { .name = readable_symbol(symbol, &scratch),
                                .file = "",
                                .symbol = symbol };
    refine(locator, module, &raw, &scratch);
    str_id name = profile_string(locator->profile, raw.name);
    arena_deinit(&scratch);
    return name;
}
