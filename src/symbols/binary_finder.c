#include "symbols/binary_finder.h"

#include "base/text.h"
#include "symbols/module_internal.h"

enum {
    PAGE_BYTES = 4096
};

static uint64_t page_start(uint64_t offset)
{
    return offset & ~(uint64_t)(PAGE_BYTES - 1);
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

// Without a build id, all that can tell is whether the mapping covers the pages of the code.
static bool layout_fits(const struct module *module, const struct mapping *mapping)
{
    if (!has_layout(mapping))
        return true;
    uint64_t bias = binary_bias(module, mapping);
    uint64_t start = mapping->start - bias, limit = mapping->limit - bias;
    vec_for_each (segment, &module->elf.segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t first = page_start(segment->p_vaddr);
        uint64_t end = page_start(segment->p_vaddr + segment->p_memsz + PAGE_BYTES - 1);
        // A writer may join a file's neighbouring mappings into one.
        if (start == first ? limit == end || limit >= end + 2 * PAGE_BYTES
                           : start < first && limit >= end)
            return true;
        if (start > first && limit <= end)
            return true;
    }
    return false;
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
    if (!is_comparable && !layout_fits(module, mapping))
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

struct module *binary_for_mapping(const struct profile *profile, const struct mapping *mapping,
                                  struct search_path search, struct error *error)
{
    AUTO_FREE char *path = xstrdup(profile_text(profile, mapping->file));
    bool was_deleted = text_ends_with(path, " (deleted)");
    if (was_deleted)
        path[strlen(path) - strlen(" (deleted)")] = 0;
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    list_candidates(path, profile_text(profile, mapping->build_id), search, &paths);
    // What lies there now is its successor, and only a build id could show it to be the same.
    if (was_deleted && !mapping->build_id)
        free(paths.items[--paths.len]);

    error_format(error, "%s %s", path, was_deleted ? "was replaced while in use" : "was not found");
    vec_for_each (candidate, &paths) {
        struct module *module = module_open_path(*candidate);
        if (module && binary_fits_mapping(module, profile, mapping, error))
            return module;
        module_destroy(module);
    }
    return NULL;
}
