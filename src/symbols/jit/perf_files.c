#include "symbols/jit/perf_files.h"
#include "base/cursor.h"
#include "base/text.h"
#include "os/file.h"
#include "symbols/module_internal.h"

#include <errno.h>

#define SAME_FILE "\xff"

enum {
    READ_BYTES = 64 << 10,
    MAX_RECORD_BYTES = 64 << 20,

    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_BYTES = 40,
    JITDUMP_FOREIGN_CLOCK = 1,
    RECORD_HEADER_BYTES = 16,
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
    RECORD_LINES = 2,
    // perf wraps each function in an ELF file, and some writers add the size of its header to the
    // addresses of lines.
    PERF_CODE_OFFSET = 0x40,
};

static const struct finding_kind file_damaged = {
    "jit-file-damaged", SEVERITY_WARNING,
    "Some JIT code has no names, because {subject} is damaged."
};
static const struct finding_kind file_unreadable = {
    "jit-file-unreadable", SEVERITY_WARNING,
    "Some JIT code has no names, because {subject} cannot be read: {detail}."
};
static const struct finding_kind lines_skipped = {
    "perf-map-lines-skipped", SEVERITY_WARNING,
    "Lines of {subject} that are not START SIZE NAME were skipped."
};

void jit_file_init(struct jit_file *file)
{
    *file = (struct jit_file){ .fd = -1 };
}

static void stop_reading(struct jit_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
    vec_free(&file->unread);
    vec_free(&file->line_table);
}

void jit_file_deinit(struct jit_file *file)
{
    stop_reading(file);
    jit_index_deinit(&file->index);
    free(file->path);
}

static bool read_more(struct jit_file *file)
{
    if (file->fd < 0)
        return false;
    vec_reserve(&file->unread, file->unread.len + READ_BYTES);
    ssize_t got = read(file->fd, file->unread.items + file->unread.len, READ_BYTES);
    file->unread.len += got > 0 ? (size_t)got : 0;
    return got > 0;
}

static void give_up(struct jit_file *file, struct jit_store *store)
{
    jit_store_report(store, (struct finding){ .kind = &file_damaged, .subject = file->path });
    stop_reading(file);
}

void jitdump_open(struct jit_file *file, struct jit_store *store, uint32_t pid, const char *path)
{
    if (file->path)
        return;
    file->fd = store->target->open_jit_dump(store->target, pid, path);
    if (file->fd < 0)
        jit_store_report(store, (struct finding){ .kind = &file_unreadable,
                                                  .subject = path,
                                                  .detail = strerror(errno) });
    else
        file->path = xstrdup(path);
}

struct line_list {
    VEC(struct jit_line) lines;
    VEC(struct jit_frame) frames;
};

static int compare_lines(const void *left, const void *right)
{
    const struct jit_line *a = left, *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset)
                                  : COMPARE(a->first_frame, b->first_frame);
}

static bool is_at_address_in(struct cursor in, const struct jit_function *function)
{
    return cursor_u64(&in) - function->start <= function->size + PERF_CODE_OFFSET && !in.bad;
}

// Node.js 20 writes stray memory, NULs and all, for the names of some files. That gives "".
static const char *read_file_name(struct cursor *in, const struct jit_function *function)
{
    const char *name = cursor_string(in);
    bool is_sound = true;
    for (; in->left >= 8 && !is_at_address_in(*in, function); cursor_u8(in))
        is_sound = false;
    uint32_t code_point = ' ';
    for (size_t at = 0, size = 0; is_sound && name[at]; at += size)
        is_sound = (size = text_decode_utf8(name + at, &code_point)) && code_point >= ' ';
    if (!is_sound && !text_equal(name, SAME_FILE))
        return "";
    return name + (text_starts_with(name, "file://") ? strlen("file://") : 0);
}

static void read_lines(struct bytes record, const struct jit_function *function,
                       struct line_list *list)
{
    struct cursor in = cursor_over(record);
    if (cursor_u64(&in) != function->start)
        return;
    const char *file = "";
    uint64_t lowest = UINT64_MAX;
    for (uint64_t left = cursor_u64(&in); left; left--) {
        uint64_t offset = cursor_u64(&in) - function->start;
        uint32_t line = cursor_u32(&in);
        cursor_u32(&in); // discriminator
        const char *name = read_file_name(&in, function);
        if (in.bad)
            break;
        if (!text_equal(name, SAME_FILE) && !text_equal(name, file))
            file = name;
        lowest = MIN(lowest, offset);
        vec_push(&list->lines,
                 (struct jit_line){ (uint32_t)offset, (uint32_t)list->frames.len, 1 });
        vec_push(&list->frames, (struct jit_frame){ .file = file, .line = line });
    }
    vec_for_each (line, &list->lines)
        line->offset -= lowest >= PERF_CODE_OFFSET ? PERF_CODE_OFFSET : 0;
    vec_sort(&list->lines, compare_lines);
}

static bool is_all_zero(struct bytes bytes)
{
    return !bytes.size || (!bytes.data[0] && !memcmp(bytes.data, bytes.data + 1, bytes.size - 1));
}

static void read_load(struct jit_file *file, struct jit_store *store, struct cursor *in,
                      int64_t time_ns)
{
    struct jit_function function = { 0 };
    cursor_skip(in, 16); // pid, tid and vma
    function.start = cursor_u64(in);
    function.size = cursor_u64(in);
    cursor_u64(in); // index
    function.name = cursor_string(in);
    if (in->bad || function.size > in->left) {
        cursor_fail(in);
        return;
    }
    // Less than 8 bytes beyond the code are padding, which follows it.
    size_t spare = in->left - function.size;
    function.code = (struct bytes){ in->at + (spare < 8 ? 0 : spare), function.size };
    if (is_all_zero(function.code))
        function.code.size = 0;

    struct line_list list = { 0 };
    read_lines(buffer_bytes(&file->line_table), &function, &list);
    function.file = list.frames.len ? list.frames.items[0].file : NULL;
    function.lines = list.lines.items;
    function.line_count = list.lines.len;
    function.frames = list.frames.items;
    function.frame_count = list.frames.len;
    jit_index_add(&file->index, function.start, function.size, time_ns,
                  jit_store_add_function(store, &function));
    vec_free(&list.lines);
    vec_free(&list.frames);
    file->line_table.len = 0;
}

static void read_move(struct jit_file *file, struct jit_store *store, struct cursor *in,
                      int64_t time_ns)
{
    cursor_skip(in, 16); // pid, tid and vma
    uint64_t from = cursor_u64(in), to = cursor_u64(in);
    struct jit_range *range = jit_index_find(&file->index, from, time_ns);
    if (in->bad || !range || range->start != from)
        return;
    struct jit_function moved = range->code->module->function;
    moved.start = to;
    range->until_ns = time_ns;
    jit_index_add(&file->index, to, moved.size, time_ns, jit_store_add_function(store, &moved));
}

// These two return how many bytes they used: 0 while the rest is unwritten, SIZE_MAX for damage.
static size_t read_jitdump_header(struct jit_file *file, struct cursor in)
{
    if (in.left < JITDUMP_HEADER_BYTES)
        return 0;
    size_t available = in.left;
    uint32_t magic = cursor_u32(&in);
    cursor_u32(&in); // version
    size_t size = cursor_u32(&in);
    cursor_skip(&in, 20); // machine, padding, pid and time
    file->has_foreign_clock = cursor_u64(&in) & JITDUMP_FOREIGN_CLOCK;
    if (magic != JITDUMP_MAGIC || size < JITDUMP_HEADER_BYTES || size > MAX_RECORD_BYTES)
        return SIZE_MAX;
    file->has_header = size <= available;
    return file->has_header ? size : 0;
}

static size_t read_record(struct jit_file *file, struct jit_store *store, struct cursor in,
                          int64_t since_ns)
{
    uint32_t kind = cursor_u32(&in);
    size_t size = cursor_u32(&in);
    int64_t time_ns = (int64_t)cursor_u64(&in);
    if (in.bad)
        return 0;
    if (size < RECORD_HEADER_BYTES || size > MAX_RECORD_BYTES)
        return SIZE_MAX;
    struct cursor body = cursor_take(&in, size - RECORD_HEADER_BYTES);
    if (body.bad)
        return 0;
    if (file->has_foreign_clock || time_ns <= 0 || time_ns > target_now_ns(store->target))
        time_ns = since_ns;
    if (kind == RECORD_LOAD) {
        read_load(file, store, &body, time_ns);
    } else if (kind == RECORD_MOVE) {
        read_move(file, store, &body, time_ns);
    } else if (kind == RECORD_LINES) {
        file->line_table.len = 0;
        buffer_add(&file->line_table, body.at, body.left);
    }
    return body.bad ? SIZE_MAX : size;
}

bool jitdump_poll(struct jit_file *file, struct jit_store *store, int64_t since_ns)
{
    size_t before = file->index.ranges.len;
    while (read_more(file)) {
        struct cursor in = cursor_over(buffer_bytes(&file->unread));
        size_t used;
        while ((used = file->has_header ? read_record(file, store, in, since_ns)
                                        : read_jitdump_header(file, in)) &&
               used != SIZE_MAX)
            cursor_skip(&in, used);
        vec_splice(&file->unread, 0, file->unread.len - in.left, 0);
        if (used)
            give_up(file, store);
    }
    return file->index.ranges.len > before;
}

void perf_map_open(struct jit_file *file, struct jit_store *store, uint32_t pid, int64_t start_ns)
{
    if (!file->path)
        file->fd = store->target->open_perf_map(store->target, pid, start_ns, &file->path);
}

static bool read_map_line(struct jit_file *file, struct jit_store *store, char *line,
                          int64_t since_ns)
{
    line[strcspn(line, "\r")] = 0;
    line += strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (!line[strspn(line, " \t")])
        return true;
    char *after_start, *after_size;
    struct jit_function function = { .start = strtoull(line, &after_start, 16) };
    function.size = strtoull(after_start, &after_size, 16);
    function.name = after_size + strspn(after_size, " \t");
    if (after_size == after_start || function.name == after_size || !*function.name)
        return false;
    jit_index_add(&file->index, function.start, function.size, since_ns,
                  jit_store_add_function(store, &function));
    return true;
}

bool perf_map_poll(struct jit_file *file, struct jit_store *store, int64_t since_ns)
{
    size_t before = file->index.ranges.len;
    while (read_more(file)) {
        char *text = (char *)file->unread.items, *at = text, *end;
        while ((end = memchr(at, '\n', file->unread.len - (size_t)(at - text)))) {
            *end = 0;
            if (!read_map_line(file, store, at, since_ns))
                jit_store_report(store,
                                 (struct finding){ .kind = &lines_skipped, .subject = file->path });
            at = end + 1;
        }
        vec_splice(&file->unread, 0, (size_t)(at - text), 0);
        if (file->unread.len > MAX_RECORD_BYTES)
            give_up(file, store);
    }
    return file->index.ranges.len > before;
}
