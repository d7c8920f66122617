#include "symbols/elf/debug_file.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/path.h"
#include "symbols/elf/debuginfod.h"

#include <zlib.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

static char *folder_of(const char *path)
{
    const char *name = path_basename(path);
    return name == path ? xstrdup(".") : xstrndup(path, (size_t)(name - path - 1));
}

static void add_build_id_paths(string_vec *paths, const char *id, struct search_path search)
{
    for (size_t i = 0; i <= search.count; i++) {
        const char *folder = i < search.count ? search.folders[i] : SYSTEM_DEBUG_FOLDER;
        vec_push(paths, xasprintf("%s/.build-id/%.2s/%s.debug", folder, id, id + 2));
    }
}

static void add_link_paths(string_vec *paths, const char *name, const char *binary_path,
                           struct search_path search)
{
    AUTO_FREE char *folder = folder_of(binary_path);
    vec_push(paths, xasprintf("%s/%s", folder, name));
    vec_push(paths, xasprintf("%s/.debug/%s", folder, name));
    vec_push(paths, xasprintf(SYSTEM_DEBUG_FOLDER "/%s/%s", folder, name));
    // Where /lib is a link to /usr/lib, a package may still use the old name.
    if (text_starts_with(folder, "/usr/"))
        vec_push(paths, xasprintf(SYSTEM_DEBUG_FOLDER "%s/%s", folder + strlen("/usr"), name));
    for (size_t i = 0; i < search.count; i++) {
        vec_push(paths, xasprintf("%s/%s", search.folders[i], name));
        vec_push(paths, xasprintf("%s/%s/%s", search.folders[i], folder, name));
    }
}

static void add_rooted_paths(string_vec *paths, const char *root)
{
    for (size_t i = 0, count = paths->len; root && i < count; i++)
        vec_push(paths, xasprintf("%s/%s", root, paths->items[i]));
}

void debug_file_list_places(const char *name, const char *binary_path, struct search_path search,
                            string_vec *paths)
{
    AUTO_VEC string_vec places = { 0 };
    if (strchr(name, '/')) {
        vec_push(&places, xstrdup(name));
        add_link_paths(&places, name, binary_path, search);
    }
    add_link_paths(&places, path_basename(name), binary_path, search);
    add_rooted_paths(&places, search.root);
    vec_append(paths, places.items, places.len);
}

void debug_file_list_usual_places(const char *binary_path, const char *id,
                                  struct search_path search, string_vec *paths)
{
    if (strlen(id) > 2 && !strchr(id, '/'))
        add_build_id_paths(paths, id, search);
    AUTO_FREE char *name = xasprintf("%s.debug", path_basename(binary_path));
    add_link_paths(paths, name, binary_path, search);
}

static bool has_build_id(const struct elf_file *elf, const char *id)
{
    AUTO_FREE char *own = elf_build_id(elf);
    return own && text_equal(own, id);
}

static bool is_same_file(const struct elf_file *a, const struct elf_file *b)
{
    return a->file.info.inode == b->file.info.inode && a->file.info.device == b->file.info.device;
}

bool debug_file_find(const struct elf_file *binary, const char *binary_path,
                     struct search_path search, struct elf_file *found, char **found_path,
                     char **mismatch)
{
    struct bytes link = elf_section_bytes(binary, elf_section_named(binary, ".gnu_debuglink"));
    struct cursor in = cursor_over(link);
    const char *name = path_basename(cursor_string(&in));
    cursor_skip(&in, in.left - 4);
    uint32_t checksum = cursor_u32(&in);
    bool is_linked = !in.bad && *name;

    AUTO_FREE char *id = elf_build_id(binary);
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    if (id)
        add_build_id_paths(&paths, id, search);
    AUTO_FREE char *usual_name = xasprintf("%s.debug", path_basename(binary_path));
    if (is_linked || id)
        add_link_paths(&paths, is_linked ? name : usual_name, binary_path, search);
    add_rooted_paths(&paths, search.root);

    vec_for_each (path, &paths) {
        if (!elf_open(found, *path))
            continue;
        if (!is_same_file(binary, found)) {
            if (id ? has_build_id(found, id)
                   : crc32_z(0, found->file.data, found->file.size) == checksum) {
                *found_path = xstrdup(*path);
                return true;
            }
            if (!*mismatch)
                *mismatch = xstrdup(*path);
        }
        elf_deinit(found);
    }
    *found_path = id ? debuginfod_fetch(search.servers, id, binary_path) : NULL;
    if (*found_path && elf_open(found, *found_path) && has_build_id(found, id))
        return true;
    elf_deinit(found);
    return false;
}

// Either of the two files that dwz links: by GNU's section, or by DWARF 5's.
struct shared_link {
    const char *name;
    struct bytes id;
};

static struct shared_link read_shared_link(const struct elf_file *elf)
{
    const Elf64_Shdr *gnu = elf_section_named(elf, ".gnu_debugaltlink");
    struct cursor in =
        cursor_over(elf_section_bytes(elf, gnu ?: elf_section_named(elf, ".debug_sup")));
    cursor_skip(&in, gnu ? 0 : 3);
    const char *name = cursor_string(&in);
    struct cursor id = cursor_take(&in, gnu ? in.left : cursor_uleb(&in));
    return (struct shared_link){ name, { id.at, id.left } };
}

const char *debug_file_shared_name(const struct elf_file *debug)
{
    return read_shared_link(debug).name;
}

static bool open_shared(struct elf_file *found, const char *path, const char *id)
{
    if (!elf_open(found, path))
        return false;
    struct shared_link link = read_shared_link(found);
    AUTO_FREE char *stated = hex_from_bytes(link.id);
    if (has_build_id(found, id) || (!*link.name && text_equal(stated, id)))
        return true;
    elf_deinit(found);
    return false;
}

bool debug_file_find_shared(const struct elf_file *debug, const char *debug_path,
                            struct search_path search, struct elf_file *found)
{
    struct shared_link link = read_shared_link(debug);
    if (link.id.size < 2)
        return false;
    AUTO_FREE char *id = hex_from_bytes(link.id);
    AUTO_FREE char *real_path = path_real(debug_path);
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    add_build_id_paths(&paths, id, search);
    add_rooted_paths(&paths, search.root);
    debug_file_list_places(link.name, real_path ?: debug_path, search, &paths);
    vec_for_each (path, &paths)
        if (open_shared(found, *path, id))
            return true;
    AUTO_FREE char *fetched = debuginfod_fetch(search.servers, id, link.name);
    return fetched && open_shared(found, fetched, id);
}
