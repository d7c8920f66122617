// Tells which heap dumps come from the same process, by their names or else by their content.
#include "base/text.h"
#include "formats/heap_dump.h"
#include "formats/lines.h"
#include "formats/read.h"
#include "os/file.h"

struct snapshot {
    char *process; // equal for the dumps of one process
    uint64_t sequence;
    size_t index; // among the paths
};

// These two move `*end` back over what they find there.
static bool take_suffix(const char *path, const char **end, const char *suffix)
{
    size_t length = strlen(suffix);
    if ((size_t)(*end - path) < length || strncmp(*end - length, suffix, length) != 0)
        return false;
    *end -= length;
    return true;
}

static bool take_number(const char *path, const char **end, uint64_t *number)
{
    const char *start = *end;
    while (start > path && start[-1] >= '0' && start[-1] <= '9')
        start--;
    const char *at = start;
    if (start == *end || !scan_decimal(&at, number))
        return false;
    *end = start;
    return true;
}

// Where ".heap" or ".heap.gz" starts, or NULL.
static const char *before_extension(const char *path)
{
    const char *end = path + strlen(path);
    take_suffix(path, &end, ".gz");
    return take_suffix(path, &end, ".heap") ? end : NULL;
}

bool heap_dump_parse_name(const char *path, struct dump_name *name)
{
    const char *end = before_extension(path);
    uint64_t count;
    if (!end)
        return false;
    bool has_kind = take_number(path, &end, &count)
                        ? take_suffix(path, &end, ".i") || take_suffix(path, &end, ".m") ||
                              take_suffix(path, &end, ".u")
                        : take_suffix(path, &end, ".f");
    if (!has_kind || !take_number(path, &end, &name->sequence) || !take_suffix(path, &end, "."))
        return false;
    name->process_length = (size_t)(end - path);
    return take_number(path, &end, &name->pid) && take_suffix(path, &end, ".");
}

// gperftools names its dumps PREFIX.0001.heap and so on.
static char *gperftools_process(const char *path, uint64_t *sequence)
{
    const char *digits_end = before_extension(path), *end = digits_end;
    if (!end || !take_number(path, &end, sequence) || digits_end - end < 4 ||
        !take_suffix(path, &end, "."))
        return NULL;
    return xstrndup(path, (size_t)(end - path));
}

// A dump that was given a name of its own tells its process only by the top of the main stack,
// which the kernel picks at random.
static char *process_by_stack_address(const char *path)
{
    AUTO_VEC buffer text = { 0 };
    if (!file_read(path, FORMAT_MAX_SIZE, &text))
        return NULL;
    const uint8_t *line = memmem(text.items, text.len, " [stack]", strlen(" [stack]"));
    const uint8_t *start = line ? memrchr(text.items, '\n', (size_t)(line - text.items)) : NULL;
    const uint8_t *dash = start ? memchr(start, '-', (size_t)(line - start)) : NULL;
    return dash ? xstrndup((const char *)dash, (size_t)(line - dash)) : NULL;
}

// Leaves `process` NULL for a file that is no dump.
static struct snapshot identify(const char *path)
{
    struct dump_name name;
    if (heap_dump_parse_name(path, &name))
        return (struct snapshot){ xstrndup(path, name.process_length), .sequence = name.sequence };
    struct snapshot snapshot = { 0 };
    struct file_info info;
    if (text_equal(path, "-") || !file_get_info(path, &info) || !info.is_regular ||
        info.size > FORMAT_MAX_SIZE)
        return snapshot;
    AUTO_VEC buffer start = { 0 };
    file_read(path, 1, &start); // stops after its first read
    if (bytes_start_with(buffer_bytes(&start), "heap_v2/")) {
        snapshot.process = process_by_stack_address(path);
        snapshot.sequence = (uint64_t)info.modified_ns;
    } else {
        snapshot.process = gperftools_process(path, &snapshot.sequence);
    }
    return snapshot;
}

static int compare_snapshots(const void *left, const void *right)
{
    const struct snapshot *a = left, *b = right;
    int order = strcmp(a->process, b->process);
    return order                        ? order
           : a->sequence != b->sequence ? COMPARE(a->sequence, b->sequence)
                                        : COMPARE(a->index, b->index);
}

static void remove_null_paths(string_vec *paths)
{
    size_t kept = 0;
    vec_for_each (path, paths)
        if (*path)
            paths->items[kept++] = *path;
    paths->len = kept;
}

static const struct finding_kind SNAPSHOTS = {
    "heap-snapshots", SEVERITY_WARNING,
    "{0} dumps are snapshots of one process, so only the last is used: {subject}. To see its "
    "growth, run `auger diff {detail} {subject}`."
};

void heap_dump_keep_latest(string_vec *paths, struct profile *findings)
{
    AUTO_VEC VEC(struct snapshot) snapshots = { 0 };
    for (size_t i = 0; paths->len > 1 && i < paths->len; i++) {
        struct snapshot snapshot = identify(paths->items[i]);
        snapshot.index = i;
        if (snapshot.process)
            vec_push(&snapshots, snapshot);
    }
    vec_sort(&snapshots, compare_snapshots);
    for (size_t first = 0, last = 0; first < snapshots.len; first = ++last) {
        const struct snapshot *all = snapshots.items;
        while (last + 1 < snapshots.len && text_equal(all[first].process, all[last + 1].process))
            last++;
        const char *earliest = paths->items[all[first].index],
                   *latest = paths->items[all[last].index];
        if (last > first)
            profile_add_finding(
                findings,
                (struct finding){ &SNAPSHOTS, latest, earliest, { (int64_t)(last - first + 1) } });
        for (size_t i = first; i < last; i++) {
            free(paths->items[all[i].index]);
            paths->items[all[i].index] = NULL;
        }
    }
    vec_for_each (snapshot, &snapshots)
        free(snapshot->process);
    remove_null_paths(paths);
}
