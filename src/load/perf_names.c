#include "load/perf_names.h"

#include "base/text.h"
#include "formats/lines.h"
#include "formats/perf_samples.h"
#include "os/file.h"
#include "os/system.h"

struct wanted {
    uint64_t address;
    uint32_t location;
    uint64_t symbol_start;
    str_id name;
};

// The bare locations of one file, by address.
typedef VEC(struct wanted) wanted_vec;

static int compare_wanted(const void *a, const void *b)
{
    return COMPARE(((const struct wanted *)a)->address, ((const struct wanted *)b)->address);
}

static size_t first_from(const wanted_vec *wanted, uint64_t address)
{
    return address ? vec_count_up_to(wanted, address, address - 1) : 0;
}

// Lines of "START SIZE NAME". Where code was replaced, the last holds.
static void read_perf_map(struct profile *profile, struct lines *lines, wanted_vec *wanted)
{
    for (const char *at; (at = lines_next(lines));) {
        uint64_t start, size;
        if (!scan_hex(&at, &start) || !scan_hex(&at, &size))
            continue;
        for (size_t i = first_from(wanted, start);
             i < wanted->len && wanted->items[i].address - start < size; i++)
            wanted->items[i].name = profile_string(profile, skip_blanks(at));
    }
}

// Lines of "START KIND NAME", each of which reaches to the next. Every boot puts the kernel in
// another place, so the addresses are moved by as much as `_text` has. Modules move by themselves.
static void read_kernel_symbols(struct profile *profile, struct lines *lines, wanted_vec *wanted,
                                uint64_t recorded_text, bool is_module)
{
    uint64_t text = 0, start;
    for (char *line; (line = lines_next(lines));) {
        const char *at = line;
        if (!scan_hex(&at, &start) || !(scan_literal(&at, "t") || scan_literal(&at, "T") ||
                                        scan_literal(&at, "w") || scan_literal(&at, "W")))
            continue;
        at = skip_blanks(at);
        text = text_equal(at, "_text") || (!text && text_equal(at, "_stext")) ? start : text;
        // To a user who may not see them, all addresses are 0.
        if (!text || !start || (is_module && text != recorded_text))
            continue;
        start += recorded_text - text;
        size_t next = first_from(wanted, start);
        if (next < wanted->len && start >= wanted->items[next].symbol_start) {
            wanted->items[next].symbol_start = start;
            wanted->items[next].name = strtab_add_n(&profile->strings, at, strcspn(at, " \t"));
        }
    }
    for (size_t i = 1; i < wanted->len; i++)
        if (!wanted->items[i].name)
            wanted->items[i].name = wanted->items[i - 1].name;
}

// NULL if no sample is in the kernel proper.
static const struct mapping *kernel_mapping(const struct profile *profile)
{
    vec_for_each (mapping, &profile->mappings)
        if (text_equal(profile_text(profile, mapping->file), PERF_KERNEL_FILE))
            return mapping;
    return NULL;
}

static const struct finding_kind NO_KERNEL_NAMES = {
    "no-kernel-names", SEVERITY_WARNING,
    "The kernel's functions have no names: it is not the running one, or this user may not see "
    "its addresses. Where it was recorded, use `perf script | auger top -`."
};

static const struct finding_kind NO_JIT_NAMES = {
    "no-perf-map", SEVERITY_WARNING,
    "Code that a JIT made has no names, as {subject} is missing or lacks them. Use `auger record`; "
    "or have the JIT write that file, or a jitdump for `perf inject --jit`."
};

static void find_names(struct profile *profile, const char *file, bool is_kernel,
                       wanted_vec *wanted)
{
    const struct mapping *kernel = is_kernel ? kernel_mapping(profile) : NULL;
    const char *path = kernel ? system_kernel_symbols(profile_text(profile, kernel->build_id))
                       : perf_is_map_path(file) ? file
                                                : NULL;
    struct file_info info;
    // Reading a pipe would wait for ever.
    if (!path || !file_get_info(path, &info) || !info.is_regular)
        return;
    AUTO_CLOSE int fd = file_open_input(path);
    struct error failure = { "" };
    AUTO_STREAM struct stream input = stream_from_file(fd, &failure);
    AUTO_LINES struct lines lines = { .stream = &input };
    if (kernel)
        read_kernel_symbols(profile, &lines, wanted, kernel->file_offset,
                            !text_equal(file, PERF_KERNEL_FILE));
    else
        read_perf_map(profile, &lines, wanted);
}

static void name_file(struct profile *profile, const char *file, wanted_vec *wanted)
{
    bool is_kernel =
        text_equal(file, PERF_KERNEL_FILE) || text_equal(file, PERF_KERNEL_MODULE_FILE);
    vec_sort(wanted, compare_wanted);
    find_names(profile, file, is_kernel, wanted);
    bool has_names = false;
    vec_for_each (one, wanted) {
        struct function function = { .name = one->name, .system_name = one->name };
        if (!one->name) {
            function.name = profile_string(profile, is_kernel      ? FRAME_KERNEL
                                                    : *file == '[' ? file
                                                                   : "[jit]");
            function.origin = is_kernel ? ORIGIN_SYNTHETIC : ORIGIN_NATIVE;
        }
        struct location *location = &profile->locations.items[one->location];
        location->first_line = (uint32_t)profile->lines.len;
        location->line_count = 1;
        vec_push(&profile->lines, (struct line){ .function = profile_function(profile, function) });
        has_names |= one->name;
    }
    if (!has_names && text_equal(file, PERF_KERNEL_FILE))
        profile_add_finding(profile, (struct finding){ .kind = &NO_KERNEL_NAMES });
    if (!has_names && perf_is_map_path(file) && !profile_find_finding(profile, NO_JIT_NAMES.code))
        profile_add_finding(profile, (struct finding){ &NO_JIT_NAMES, .subject = file });
}

void name_perf_code(struct profile *profile)
{
    const char *format = profile_fact(profile, FACT_FORMAT);
    if (!format || !text_equal(format, FORMAT_PERF_DATA))
        return;
    AUTO_VEC VEC(wanted_vec) by_file = { 0 };
    vec_resize(&by_file, profile->strings.texts.len);
    for (uint32_t id = 1; id < profile->locations.len; id++) {
        struct location location = profile->locations.items[id];
        str_id file = profile->mappings.items[location.mapping].file;
        const char *path = profile_text(profile, file);
        if (!location.line_count && (*path == '[' || perf_is_map_path(path)))
            vec_push(&by_file.items[file],
                     (struct wanted){ .address = location.address, .location = id });
    }
    for (str_id file = 0; file < by_file.len; file++) {
        if (by_file.items[file].len)
            name_file(profile, profile_text(profile, file), &by_file.items[file]);
        vec_free(&by_file.items[file]);
    }
}
