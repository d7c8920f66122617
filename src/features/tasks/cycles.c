#include "features/tasks/cycles.h"

enum {
    CONFIRMING_READS = 64
};

static void start_at_lowest(const uint64_t *cycle, size_t count, u64_vec *members)
{
    size_t lowest = 0;
    for (size_t i = 0; i < count; i++)
        lowest = cycle[i] < cycle[lowest] ? i : lowest;
    members->len = 0;
    for (size_t i = 0; i < count; i++)
        vec_push(members, cycle[(lowest + i) % count]);
}

// Each edge is cleared as it is followed, so all walks together take each once.
bool cycle_take(struct u64_map *awaited, size_t *position, u64_vec *members)
{
    AUTO_VEC u64_vec path = { 0 };
    for (uint64_t at, unused; u64_map_next(awaited, position, &at, &unused);) {
        path.len = 0;
        for (uint64_t *edge; (edge = u64_map_find(awaited, at)) && *edge; *edge = 0) {
            vec_push(&path, at);
            at = *edge;
        }
        for (size_t i = 0; i < path.len; i++)
            if (path.items[i] == at) {
                start_at_lowest(path.items + i, path.len - i, members);
                return true;
            }
    }
    return false;
}

bool cycle_of_tasks_holds(struct task_source *source, const u64_vec *members)
{
    size_t count = members->len;
    for (size_t i = 0; i < MAX(CONFIRMING_READS, 3 * count); i++) {
        struct task_wait wait;
        if (!source->find_wait(source, members->items[i % count], &wait) ||
            wait.task != members->items[(i + 1) % count])
            return false;
    }
    return true;
}
