#include "symbols/resolve.h"

#include "base/text.h"
#include "profile/finding.h"
#include "symbols/binary_finder.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/locator.h"
#include "symbols/module_internal.h"

#include <errno.h>

// So that a profile from another machine does not drown in them.
enum {
    MAX_MISSING_WARNINGS = 5
};

static const struct finding_kind missing_binary = {
    "missing-binary", SEVERITY_WARNING,
    "{detail}, so its functions have no names. Give the right file with --binary, or its folder "
    "with --symbol-path."
};
static const struct finding_kind more_missing_binaries = {
    "more-missing-binaries", SEVERITY_WARNING, "{0} more mapped files are missing or do not match."
};
static const struct finding_kind mismatched_binary = {
    "mismatched-binary", SEVERITY_WARNING, "{detail}. The names that it gave are probably wrong."
};

// The file that stands for one mapping.
struct binding {
    bool is_bound;
    struct module *module; // NULL when there is no usable file
    uint64_t bias;
};

struct resolver {
    struct profile *profile;
    struct search_path search;
    struct locator *locator;
    struct module *given; // --binary
    uint32_t given_mapping;
    struct binding *bindings;     // by mapping
    VEC(struct module *) modules; // those opened
    struct u64_map module_by_file;
    size_t missing_count;
    line_vec lines;
};

static bool needs_lines(const struct profile *profile, const struct location *location)
{
    return !location->line_count && location->address &&
           !(profile->mappings.items[location->mapping].flags & MAPPING_HAS_FUNCTIONS);
}

static uint32_t mapping_that_holds(const struct profile *profile, uint64_t address)
{
    for (uint32_t id = 1; id < profile->mappings.len; id++)
        if (address >= profile->mappings.items[id].start &&
            address < profile->mappings.items[id].limit)
            return id;
    return 0;
}

// The mapping that --binary stands for, or 0 when there are none.
static uint32_t mapping_of_binary(const struct profile *profile, const struct module *binary)
{
    uint32_t by_name = 0, first_program = 0;
    for (uint32_t id = (uint32_t)profile->mappings.len; id-- > 1;) {
        const struct mapping *mapping = &profile->mappings.items[id];
        const char *name = path_basename(profile_text(profile, mapping->file));
        if (mapping->build_id &&
            text_equal(profile_text(profile, mapping->build_id), module_build_id(binary)))
            return id;
        if (text_equal(name, path_basename(module_path(binary))))
            by_name = id;
        if (!strstr(name, ".so") && name[0] != '[')
            first_program = id;
    }
    return by_name ? by_name : first_program ? first_program : profile->mappings.len > 1;
}

// Processes load one file at different addresses, and it is read once for all of them.
static struct module *find_module(struct resolver *resolver, const struct mapping *mapping)
{
    uint64_t key = hash_mix((uint64_t)mapping->file << 32 | mapping->build_id,
                            hash_mix(mapping->limit - mapping->start, mapping->file_offset)) >>
                   1;
    const uint64_t *known = u64_map_find(&resolver->module_by_file, key);
    if (known)
        return (struct module *)(uintptr_t)*known;
    struct error error;
    struct module *module =
        binary_for_mapping(resolver->profile, mapping, resolver->search, &error);
    if (module)
        vec_push(&resolver->modules, module);
    else if (resolver->missing_count++ < MAX_MISSING_WARNINGS)
        profile_add_finding(
            resolver->profile,
            (struct finding){ .kind = &missing_binary,
                              .subject = profile_text(resolver->profile, mapping->file),
                              .detail = error.message });
    *u64_map_slot(&resolver->module_by_file, key) = (uintptr_t)module;
    return module;
}

static const struct binding *bind_mapping(struct resolver *resolver, uint32_t id)
{
    struct profile *profile = resolver->profile;
    struct binding *binding = &resolver->bindings[id];
    const struct mapping *mapping = &profile->mappings.items[id];
    if (binding->is_bound)
        return binding;
    binding->is_bound = true;
    bool is_given =
        resolver->given &&
        (id == resolver->given_mapping ||
         (mapping->file && mapping->file == profile->mappings.items[resolver->given_mapping].file));
    struct error error;
    if (is_given) {
        binding->module = resolver->given;
        if (!binary_fits_mapping(resolver->given, profile, mapping, &error))
            profile_add_finding(profile, (struct finding){ .kind = &mismatched_binary,
                                                           .subject = module_path(resolver->given),
                                                           .detail = error.message });
    } else if (mapping->file && profile_text(profile, mapping->file)[0] != '[') {
        binding->module = find_module(resolver, mapping);
    }
    binding->bias = binding->module ? binary_bias(binding->module, mapping) : 0;
    return binding;
}

static void resolve_location(struct resolver *resolver, struct location *location)
{
    struct profile *profile = resolver->profile;
    line_vec *lines = &resolver->lines;
    if (!location->mapping)
        location->mapping = mapping_that_holds(profile, location->address);
    const struct binding *binding = bind_mapping(resolver, location->mapping);
    lines->len = 0;
    if (binding->module)
        locator_lines(resolver->locator, binding->module, location->address - binding->bias, lines);
    location->first_line = (uint32_t)profile->lines.len;
    location->line_count = (uint32_t)lines->len;
    vec_append(&profile->lines, lines->items, lines->len);
}

static void resolve_all(struct resolver *resolver, const struct resolve_options *options)
{
    struct profile *profile = resolver->profile;
    resolver->bindings = xcalloc(profile->mappings.len, sizeof *resolver->bindings);
    resolver->search.servers = debuginfod_create(profile);
    resolver->locator =
        locator_create(profile, &(struct locator_options){ resolver->search, options->names_only,
                                                           options->refine });
    for (size_t id = 1; id < profile->locations.len; id++)
        if (needs_lines(profile, &profile->locations.items[id]))
            resolve_location(resolver, &profile->locations.items[id]);

    for (size_t id = 1; id < profile->mappings.len; id++)
        if (resolver->bindings[id].module)
            profile->mappings.items[id].flags |=
                MAPPING_HAS_FUNCTIONS |
                (options->names_only
                     ? 0
                     : MAPPING_HAS_FILENAMES | MAPPING_HAS_LINES | MAPPING_HAS_INLINES);
    int64_t untold = (int64_t)resolver->missing_count - MAX_MISSING_WARNINGS;
    if (untold > 0)
        profile_add_finding(
            profile, (struct finding){ .kind = &more_missing_binaries, .amounts = { untold } });

    locator_destroy(resolver->locator);
    debuginfod_destroy(resolver->search.servers);
    vec_for_each (module, &resolver->modules)
        module_destroy(*module);
    vec_free(&resolver->modules);
    vec_free(&resolver->lines);
    u64_map_deinit(&resolver->module_by_file);
    free(resolver->bindings);
}

bool resolve_profile(struct profile *profile, const struct resolve_options *options,
                     struct error *error)
{
    struct resolver resolver = { .profile = profile,
                                 .search = { .folders = options->symbol_paths,
                                             .count = options->symbol_path_count } };
    if (options->binary) {
        resolver.given = module_open_path(options->binary);
        if (!resolver.given || !resolver.given->elf.header.e_type) {
            error_format(error, "%s: %s; give --binary the profiled program or library",
                         options->binary,
                         resolver.given ? module_problem(resolver.given) : strerror(errno));
            module_destroy(resolver.given);
            return false;
        }
        resolver.given_mapping = mapping_of_binary(profile, resolver.given);
    }
    bool is_needed = false;
    for (size_t id = 1; id < profile->locations.len && !is_needed; id++)
        is_needed = needs_lines(profile, &profile->locations.items[id]);
    if (is_needed)
        resolve_all(&resolver, options);
    module_destroy(resolver.given);
    return true;
}
