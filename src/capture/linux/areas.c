#include "capture/linux/areas.h"

#include "base/text.h"
#include "os/linux/proc.h"

enum {
    LARGEST_GUARD = 1 << 20,
    // The kernel joins like neighbours, so a larger area above a guard is more than a stack.
    LARGEST_STACK = 64 << 20
};

static bool has_no_file(const char *path)
{
    return !*path || text_starts_with(path, "[anon") || text_starts_with(path, "/memfd:") ||
           text_starts_with(path, "/dev/zero") || text_starts_with(path, "/SYSV") ||
           text_starts_with(path, "/anon_hugepage");
}

static enum area_kind kind_of(const struct maps_entry *entry, bool follows_guard)
{
    if (text_equal(entry->path, "[heap]"))
        return AREA_BREAK;
    if (text_equal(entry->path, "[stack]"))
        return AREA_STACK;
    if (text_starts_with(entry->path, "/memfd:auger-"))
        return AREA_AGENT;
    if (!has_no_file(entry->path))
        return AREA_FILE;
    // A JIT may write its code through a second mapping, of a file in memory that it names so.
    if (entry->executable || strstr(entry->path, "-codegen"))
        return AREA_CODE;
    return follows_guard && entry->limit - entry->start <= LARGEST_STACK ? AREA_STACK
                                                                         : AREA_ANONYMOUS;
}

static bool take_bytes(const char *line, const char *label, int64_t *bytes)
{
    bool matches = text_starts_with(line, label);
    if (matches)
        *bytes = strtoll(line + strlen(label), NULL, 10) * 1024;
    return matches;
}

// The kernel writes the file a page at a time, and goes on from the address that it had reached.
// So a mapping that grows meanwhile, as a heap does, is listed again. The later entry holds.
static void add_area(memory_area_vec *areas, struct memory_area area)
{
    while (areas->len && vec_last(areas).start >= area.start)
        areas->len--;
    if (areas->len && vec_last(areas).limit > area.start) {
        struct memory_area *before = &vec_last(areas);
        before->limit = area.start;
        before->resident = MIN(before->resident, (int64_t)(before->limit - before->start));
        before->proportional = MIN(before->proportional, before->resident);
    }
    vec_push(areas, area);
}

// A mapping is its line of the maps file, then lines that begin with a capital, and last its flags.
void linux_parse_areas(char *smaps, memory_area_vec *areas)
{
    struct memory_area area = { 0 };
    uint64_t guard_limit = 0;
    struct maps_entry entry;
    for (const char *line; (line = strsep(&smaps, "\n"));) {
        if (take_bytes(line, "Rss:", &area.resident) ||
            take_bytes(line, "Pss:", &area.proportional))
            continue;
        if (text_starts_with(line, "VmFlags:")) {
            if (area.kind == AREA_ANONYMOUS && strstr(line, " nr"))
                area.kind = AREA_UNRESERVED;
            if (area.resident > 0)
                add_area(areas, area);
        } else if (!(*line >= 'A' && *line <= 'Z') && maps_entry_parse(line, &entry)) {
            area = (struct memory_area){ .start = entry.start,
                                         .limit = entry.limit,
                                         .kind = kind_of(&entry, entry.start == guard_limit) };
            bool is_guard = !*entry.path && strstr(line, " ---p ") &&
                            entry.limit - entry.start <= LARGEST_GUARD;
            guard_limit = is_guard ? entry.limit : 0;
        }
    }
}

void linux_list_areas(struct target *target, uint32_t tid, memory_area_vec *areas)
{
    AUTO_VEC buffer text = { 0 };
    // The file ends early if the process does.
    if (proc_read_file(tid, "smaps", &text) && target->residency(target, tid).now)
        linux_parse_areas(buffer_text(&text), areas);
}
