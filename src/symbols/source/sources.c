#include "symbols/source/sources.h"

#include "base/text.h"
#include "os/file.h"
#include "symbols/source/roots.h"

enum {
    MAX_SOURCE_BYTES = 32 << 20,
    MAX_EXCERPT_LINE = 1 << 20,
};

typedef VEC(struct bytes) line_list;

struct source_finder {
    const struct profile *profile;
    struct source_roots roots;
    struct strtab asked;
    VEC(struct source_file *) answers; // by id in `asked`
    struct arena arena;
};

struct source_finder *source_finder_create(const struct profile *profile,
                                           const struct source_options *options)
{
    struct source_finder *finder = xcalloc(1, sizeof *finder);
    finder->profile = profile;
    source_roots_init(&finder->roots, profile, options);
    strtab_init(&finder->asked);
    vec_push(&finder->answers, NULL);
    return finder;
}

void source_finder_destroy(struct source_finder *finder)
{
    if (!finder)
        return;
    source_roots_deinit(&finder->roots);
    strtab_deinit(&finder->asked);
    vec_free(&finder->answers);
    arena_deinit(&finder->arena);
    free(finder);
}

// Puts the lines of `text` into `lines`, from `index` on.
static void split_lines(struct bytes text, size_t index, line_list *lines)
{
    size_t at = bytes_start_with(text, "\xef\xbb\xbf") ? 3 : 0;
    for (; at < text.size; index++) {
        const uint8_t *start = text.data + at, *end = memchr(start, '\n', text.size - at);
        size_t length = end ? (size_t)(end - start) : text.size - at;
        at += length + 1;
        if (index >= lines->len)
            vec_resize(lines, index + 1);
        lines->items[index] =
            (struct bytes){ start, length - (length && start[length - 1] == '\r') };
    }
}

static void read_excerpts(const struct profile *profile, str_id file, line_list *lines)
{
    vec_for_each (excerpt, &profile->attached.sources)
        if (excerpt->file == file && excerpt->first_line && excerpt->first_line <= MAX_EXCERPT_LINE)
            split_lines(excerpt->text, excerpt->first_line - 1, lines);
}

static bool profile_names_file(const struct profile *profile, str_id file)
{
    vec_for_each (function, &profile->functions)
        if (function->file == file)
            return true;
    vec_for_each (code, &profile->attached.code)
        for (size_t i = 0; i < code->line_count; i++)
            if (code->lines[i].file == file)
                return true;
    return false;
}

static bool agrees_with(const line_list *disk, const line_list *saved)
{
    if (disk->len < saved->len)
        return false;
    for (size_t i = 0; i < saved->len; i++) {
        struct bytes a = saved->items[i], b = disk->items[i];
        if (a.data && (a.size != b.size || memcmp(a.data, b.data, a.size) != 0))
            return false;
    }
    return true;
}

// On success the file's lines replace the saved ones.
static bool read_from_disk(struct source_finder *finder, const char *path, line_list *lines)
{
    AUTO_CLOSE int fd = source_roots_open(&finder->roots, path);
    AUTO_VEC buffer text = { 0 };
    if (fd < 0 || !file_read_fd(fd, MAX_SOURCE_BYTES, &text) || !text.len ||
        memchr(text.items, 0, text.len))
        return false;
    AUTO_VEC line_list found = { 0 };
    split_lines(buffer_bytes(&text), 0, &found);
    if (!agrees_with(&found, lines))
        return false;
    lines->len = 0;
    split_lines((struct bytes){ arena_copy(&finder->arena, text.items, text.len), text.len }, 0,
                lines);
    return true;
}

static struct source_file *search(struct source_finder *finder, const char *name)
{
    const struct profile *profile = finder->profile;
    str_id id = profile ? strtab_find(&profile->strings, name) : 0;
    AUTO_VEC line_list lines = { 0 };
    if (id)
        read_excerpts(profile, id, &lines);

    struct source_file file = { 0 };
    bool is_checked = lines.len > 0;
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    if (!finder->roots.restricted || (id && profile_names_file(profile, id)))
        source_roots_candidates(&finder->roots, name, &paths);
    vec_for_each (path, &paths)
        if (!file.disk_path && read_from_disk(finder, *path, &lines))
            file.disk_path = arena_text(&finder->arena, *path, strlen(*path));
    if (!lines.len)
        return NULL;
    struct file_info info;
    file.may_have_changed = !is_checked && profile && profile->start_unix_ns > 0 &&
                            file.disk_path && file_get_info(file.disk_path, &info) &&
                            info.modified_ns > profile->start_unix_ns;
    file.lines = arena_copy(&finder->arena, lines.items, lines.len * sizeof *lines.items);
    file.line_count = lines.len;
    return arena_copy(&finder->arena, &file, sizeof file);
}

const struct source_file *source_finder_find(struct source_finder *finder, const char *file)
{
    str_id id = strtab_add(&finder->asked, file);
    if (id == finder->answers.len)
        vec_push(&finder->answers, search(finder, file));
    return finder->answers.items[id];
}
