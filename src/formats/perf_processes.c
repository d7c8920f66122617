#include "formats/perf_processes.h"

struct perf_process {
    VEC(struct mapping) mappings; // by address; none overlap
    struct u64_map locations;     // by address
};

static void clear(struct perf_process *process)
{
    vec_free(&process->mappings);
    u64_map_deinit(&process->locations);
    *process = (struct perf_process){ 0 };
}

void perf_processes_deinit(struct perf_processes *processes)
{
    vec_for_each (process, &processes->all)
        clear(process);
    vec_free(&processes->all);
    u64_map_deinit(&processes->by_pid);
    u64_map_deinit(&processes->commands);
}

static struct perf_process *process_of(struct perf_processes *processes, uint32_t pid)
{
    uint64_t *place = u64_map_slot(&processes->by_pid, pid);
    if (!*place) {
        vec_push(&processes->all, (struct perf_process){ 0 });
        *place = processes->all.len;
    }
    return &processes->all.items[*place - 1];
}

void perf_processes_map(struct perf_processes *processes, uint32_t pid, struct mapping mapping)
{
    if (mapping.start >= mapping.limit)
        return;
    struct perf_process *process = process_of(processes, pid);
    size_t first = vec_count_up_to(&process->mappings, limit, mapping.start);
    size_t end = vec_count_up_to(&process->mappings, start, mapping.limit - 1);
    struct mapping pieces[3];
    size_t count = 0;
    if (first < end && process->mappings.items[first].start < mapping.start) {
        pieces[count] = process->mappings.items[first];
        pieces[count++].limit = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < end && process->mappings.items[end - 1].limit > mapping.limit) {
        pieces[count] = process->mappings.items[end - 1];
        pieces[count].file_offset += mapping.limit - pieces[count].start;
        pieces[count++].start = mapping.limit;
    }
    vec_splice(&process->mappings, first, end - first, count);
    memcpy(process->mappings.items + first, pieces, count * sizeof *pieces);
    processes->changes++;
    u64_map_deinit(&process->locations);
    process->locations = (struct u64_map){ 0 };
}

void perf_processes_exec(struct perf_processes *processes, uint32_t pid)
{
    processes->changes++;
    clear(process_of(processes, pid));
}

void perf_processes_fork(struct perf_processes *processes, uint32_t parent, uint32_t child)
{
    if (parent == child)
        return;
    perf_processes_exec(processes, child);
    const struct perf_process *from = process_of(processes, parent);
    struct perf_process *to = process_of(processes, child);
    vec_append(&to->mappings, from->mappings.items, from->mappings.len);
}

const struct mapping *perf_processes_mapping(struct perf_processes *processes, uint32_t pid,
                                             uint64_t address)
{
    const struct perf_process *process = process_of(processes, pid);
    size_t count = vec_count_up_to(&process->mappings, start, address);
    const struct mapping *last = count ? &process->mappings.items[count - 1] : NULL;
    return last && address < last->limit ? last : NULL;
}

uint32_t perf_processes_location(struct perf_processes *processes, uint32_t pid, uint64_t address)
{
    struct profile *profile = processes->profile;
    uint64_t *known =
        u64_map_slot(&process_of(processes, pid)->locations, MIN(address, UINT64_MAX - 1));
    if (*known)
        return (uint32_t)*known;
    const struct mapping *mapping = perf_processes_mapping(processes, pid, address);
    // A bare address with no mapping would be sought among those of other processes.
    if (!mapping)
        *known = pid == PERF_KERNEL_PID
                     ? profile_named_location(profile, FRAME_KERNEL, ORIGIN_SYNTHETIC)
                     : profile_named_location(profile, "[unknown]", ORIGIN_NATIVE);
    else
        *known = profile_location(
            profile,
            (struct location){ .address = address, .mapping = profile_mapping(profile, *mapping) },
            NULL);
    return (uint32_t)*known;
}
