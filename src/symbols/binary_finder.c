#include "symbols/binary_finder.h"

#include "base/text.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/module_internal.h"

static uint64_t page_limit(uint64_t address, uint64_t page)
{
    return (address + page - 1) & -page;
}

// Some writers give only a name, or a made-up range that holds every address.
static bool has_layout(const struct mapping *mapping)
{
    return mapping->start && mapping->limit > mapping->start && mapping->limit != UINT64_MAX;
}

uint64_t binary_bias(const struct module *module, const struct mapping *mapping)
{
    if (module->elf.header.e_type == ET_EXEC || (!mapping->start && !mapping->file_offset))
        return 0;
    return module_load_bias(module, mapping->start, mapping->file_offset);
}

// Whether the range is exactly the code's pages. Some profilers join neighbouring segments to
// those.
static bool covers_segments(const struct module *module, uint64_t start, uint64_t limit,
                            uint64_t page)
{
    start &= -page;
    limit = page_limit(limit, page);
    bool starts_one = false, ends_one = false;
    vec_for_each (segment, &module->elf.segments) {
        if (segment->p_type != PT_LOAD || page > segment_largest_page(segment))
            continue;
        uint64_t first = segment->p_vaddr & -page;
        starts_one |= start == first && first <= module->start;
        ends_one |= limit == page_limit(segment->p_vaddr + segment->p_memsz, page) ||
                    limit == page_limit(segment->p_vaddr + segment->p_filesz, page);
    }
    return starts_one && ends_one && limit >= module->limit;
}

// A program that changes the protection of a page of its code splits the mapping.
static bool is_part_of_split(const struct profile *profile, const struct mapping *mapping)
{
    vec_for_each (other, &profile->mappings)
        if (other != mapping && other->file == mapping->file &&
            (other->start == mapping->limit || other->limit == mapping->start))
            return true;
    return false;
}

// Without a build id, only the size and place of the code can tell.
static bool layout_fits(const struct module *module, const struct profile *profile,
                        const struct mapping *mapping)
{
    uint64_t bias = binary_bias(module, mapping);
    // The machine that recorded may have had other pages than this one.
    for (uint64_t page = ELF_SMALLEST_PAGE; page <= ELF_LARGEST_PAGE; page *= 4)
        if ((page == ELF_SMALLEST_PAGE || (mapping->start | mapping->limit) % page == 0) &&
            covers_segments(module, mapping->start - bias, mapping->limit - bias, page))
            return true;
    return !has_layout(mapping) || is_part_of_split(profile, mapping);
}

bool binary_fits_mapping(const struct module *module, const struct profile *profile,
                         const struct mapping *mapping, struct error *error)
{
    const char *wanted = profile_text(profile, mapping->build_id), *own = module_build_id(module);
    const char *path = module_path(module);
    if (!module->elf.header.e_type)
        return error_set(error, "%s cannot be used: %s", path, module_problem(module));
    bool is_comparable =
        *wanted && text_starts_with(wanted, "content-") == text_starts_with(own, "content-");
    if (is_comparable ? strcasecmp(wanted, own) != 0 : text_starts_with(wanted, "content-"))
        return error_set(error, "%s does not match the profile: its build id is %s, not %s", path,
                         own, wanted);
    if (!is_comparable && !layout_fits(module, profile, mapping))
        return error_set(error, "%s does not match the profile: its code has another size or place",
                         path);
    return true;
}

static void list_candidates(const char *path, const char *id, struct search_path search,
                            string_vec *paths)
{
    for (size_t i = 0; i < search.count; i++) {
        const char *folder = search.folders[i];
        if (strlen(id) > 2 && !strchr(id, '/')) {
            vec_push(paths, xasprintf("%s/%s/%s", folder, id, path_basename(path)));
            vec_push(paths, xasprintf("%s/.build-id/%.2s/%s", folder, id, id + 2));
        }
        vec_push(paths, xasprintf("%s/%s", folder, path));
        vec_push(paths, xasprintf("%s/%s", folder, path_basename(path)));
    }
    vec_push(paths, xstrdup(path));
}

static struct module *open_if_fitting(const char *path, const struct profile *profile,
                                      const struct mapping *mapping, struct error *error)
{
    struct module *module = module_open_path(path);
    if (module && binary_fits_mapping(module, profile, mapping, error))
        return module;
    module_destroy(module);
    return NULL;
}

// It has all the names, though no machine code.
static struct module *debug_file_for_mapping(const struct profile *profile,
                                             const struct mapping *mapping, const char *path,
                                             struct search_path search)
{
    const char *id = profile_text(profile, mapping->build_id);
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    debug_file_list_usual_places(path, id, search, &paths);
    struct error ignored;
    struct module *module = NULL;
    for (size_t i = 0; i < paths.len && !module; i++)
        module = open_if_fitting(paths.items[i], profile, mapping, &ignored);
    AUTO_FREE char *fetched = module ? NULL : debuginfod_fetch(search.servers, id, path);
    return fetched ? open_if_fitting(fetched, profile, mapping, &ignored) : module;
}

struct module *binary_for_mapping(const struct profile *profile, const struct mapping *mapping,
                                  struct search_path search, struct error *error)
{
    AUTO_FREE char *path = xstrdup(profile_text(profile, mapping->file));
    bool was_deleted = text_ends_with(path, " (deleted)");
    if (was_deleted)
        path[strlen(path) - strlen(" (deleted)")] = 0;
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    list_candidates(path, profile_text(profile, mapping->build_id), search, &paths);
    // Another file has replaced it, and only a build id could show that to be the same.
    if (was_deleted && !mapping->build_id)
        free(paths.items[--paths.len]);

    error_format(error, "%s %s", path, was_deleted ? "was replaced while in use" : "was not found");
    vec_for_each (candidate, &paths) {
        struct module *module = open_if_fitting(*candidate, profile, mapping, error);
        if (module)
            return module;
    }
    return was_deleted && !mapping->build_id
               ? NULL
               : debug_file_for_mapping(profile, mapping, path, search);
}
