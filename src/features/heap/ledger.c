#include "features/heap/ledger.h"

#include "os/clock.h"
#include "profile/curve_window.h"

#include <math.h>

#define SHORTEST_WINDOW_NS (10 * NS_PER_MS)
#define MOST_BYTES_EACH 0x1p52

enum {
    WINDOWS_SO_FAR = 200 // a curve's window is at least this fraction of the time that has passed
};

// A stack with a label set, and what was allocated there.
struct allocation_site {
    uint32_t stack, label_set;
    uint32_t sample_plus_one; // a site that never holds anything gets no sample
    double allocated_objects;
    struct heap_amount live, left_behind; // the second, by processes that have ended
    // Until the site changes again, `live` itself is what it held at the latest peak.
    int64_t peak_bytes;
    uint64_t peak_serial;
};

// A sampled allocation that is still live, or whose type is still to come.
struct block {
    uint32_t site;
    bool is_held, awaits_type;
    struct heap_amount amount;
    int64_t time_ns;
    uint64_t peak_serial; // when it was allocated
};

struct curve {
    struct counter_point counter; // its name, unit and labels
    struct curve_window window;
    int64_t window_start_ns;
};

// One process. It goes when the process ends, so a reused pid starts afresh.
struct process_heap {
    struct u64_map blocks; // id → index
    int64_t live_bytes;
    struct curve live, resident;
};

struct heap_ledger {
    struct profile *profile;
    uint32_t alloc_objects, alloc_space, inuse_objects, inuse_space, peak_space;
    VEC(struct allocation_site) sites;
    struct u64_map site_index;
    VEC(struct block) blocks;
    u32_vec spare_blocks;
    struct u64_map processes; // by pid
    int64_t live_bytes, peak_bytes;
    uint64_t peak_serial; // counts the times that the peak rose
};

static int64_t rounded(double value)
{
    return llround(fmin(value, MOST_BYTES_EACH));
}

struct heap_amount heap_unbias(uint64_t size, uint64_t tested_size, uint64_t interval)
{
    double objects =
        interval == 1 ? 1 : -1 / expm1(-(double)MAX(tested_size, 1) / (double)interval);
    return (struct heap_amount){ objects, rounded(objects * (double)size) };
}

struct heap_ledger *heap_ledger_create(struct profile *profile)
{
    struct heap_ledger *ledger = xcalloc(1, sizeof *ledger);
    ledger->profile = profile;
    ledger->alloc_objects = profile_add_metric(profile, METRIC_ALLOC_OBJECTS, UNIT_COUNT);
    ledger->alloc_space = profile_add_metric(profile, METRIC_ALLOC_SPACE, UNIT_BYTES);
    ledger->inuse_objects = profile_add_metric(profile, METRIC_INUSE_OBJECTS, UNIT_COUNT);
    ledger->inuse_space = profile_add_metric(profile, METRIC_INUSE_SPACE, UNIT_BYTES);
    ledger->peak_space = profile_add_metric(profile, METRIC_PEAK_SPACE, UNIT_BYTES);
    return ledger;
}

static void destroy_process(struct process_heap *process)
{
    u64_map_deinit(&process->blocks);
    free(process);
}

void heap_ledger_destroy(struct heap_ledger *ledger)
{
    uint64_t pid, process;
    for (size_t at = 0; u64_map_next(&ledger->processes, &at, &pid, &process);)
        destroy_process((struct process_heap *)(uintptr_t)process);
    u64_map_deinit(&ledger->processes);
    u64_map_deinit(&ledger->site_index);
    vec_free(&ledger->sites);
    vec_free(&ledger->blocks);
    vec_free(&ledger->spare_blocks);
    free(ledger);
}

static void close_window(struct profile *profile, struct curve *curve)
{
    struct curve_point points[CURVE_WINDOW_POINTS];
    size_t count = curve_window_close(&curve->window, points);
    for (size_t i = 0; i < count; i++) {
        curve->counter.time_ns = points[i].time_ns;
        curve->counter.value = points[i].value;
        vec_push(&profile->attached.counters, curve->counter);
    }
}

static bool window_is_over(const struct curve *curve, int64_t time_ns)
{
    return time_ns - curve->window_start_ns >= MAX(SHORTEST_WINDOW_NS, time_ns / WINDOWS_SO_FAR);
}

static void extend_curve(struct profile *profile, struct curve *curve, int64_t time_ns,
                         int64_t bytes)
{
    if (window_is_over(curve, time_ns))
        close_window(profile, curve);
    if (!curve->window.is_open)
        curve->window_start_ns = time_ns;
    curve_window_add(&curve->window, (struct curve_point){ MAX(time_ns, curve->window.last.time_ns),
                                                           (double)bytes });
}

static struct process_heap *open_process(struct heap_ledger *ledger, uint32_t pid, uint32_t labels)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    if (!process) {
        process = xcalloc(1, sizeof *process);
        *u64_map_slot(&ledger->processes, pid) = (uintptr_t)process;
        process->live.counter.name = profile_string(ledger->profile, COUNTER_LIVE_BYTES);
        process->resident.counter.name = profile_string(ledger->profile, COUNTER_RSS);
        process->live.counter.unit = process->resident.counter.unit =
            profile_string(ledger->profile, UNIT_BYTES);
    }
    process->live.counter.label_set = process->resident.counter.label_set = labels;
    return process;
}

static uint32_t find_site(struct heap_ledger *ledger, uint32_t stack, uint32_t label_set)
{
    uint64_t *position = u64_map_slot(&ledger->site_index, (uint64_t)stack << 32 | label_set);
    if (!*position) {
        vec_push(&ledger->sites,
                 (struct allocation_site){ .stack = stack, .label_set = label_set });
        *position = ledger->sites.len;
    }
    return *position - 1;
}

static uint32_t sample_of(struct heap_ledger *ledger, struct allocation_site *site)
{
    if (!site->sample_plus_one)
        site->sample_plus_one = profile_sample(ledger->profile, site->stack, site->label_set) + 1;
    return site->sample_plus_one - 1;
}

static void add_amount(struct heap_amount *sum, struct heap_amount amount, int sign)
{
    sum->objects += sign * amount.objects;
    sum->bytes = value_sum(sum->bytes, sign * amount.bytes);
}

// The site, ready for a change to its live amount.
static struct allocation_site *touch_site(struct heap_ledger *ledger, uint32_t index)
{
    struct allocation_site *site = &ledger->sites.items[index];
    if (site->peak_serial != ledger->peak_serial)
        site->peak_bytes = site->live.bytes;
    site->peak_serial = ledger->peak_serial;
    return site;
}

static void change_live(struct heap_ledger *ledger, struct process_heap *process,
                        const struct block *block, int sign, int64_t time_ns)
{
    add_amount(&touch_site(ledger, block->site)->live, block->amount, sign);
    process->live_bytes = value_sum(process->live_bytes, sign * block->amount.bytes);
    ledger->live_bytes = value_sum(ledger->live_bytes, sign * block->amount.bytes);
    if (ledger->live_bytes > ledger->peak_bytes) {
        ledger->peak_bytes = ledger->live_bytes;
        ledger->peak_serial++;
    }
    extend_curve(ledger->profile, &process->live, time_ns, process->live_bytes);
}

static void count_allocation(struct heap_ledger *ledger, struct block *block, int64_t bytes)
{
    struct allocation_site *site = &ledger->sites.items[block->site];
    uint32_t sample = sample_of(ledger, site);
    int64_t before = rounded(site->allocated_objects);
    site->allocated_objects += block->amount.objects;
    profile_add_timed(ledger->profile, sample, ledger->alloc_objects,
                      rounded(site->allocated_objects) - before, block->time_ns, 0);
    profile_add_timed(ledger->profile, sample, ledger->alloc_space, bytes, block->time_ns, 0);
    block->awaits_type = false;
}

// Some ids are not fit for keys, and come from no honest agent.
static uint64_t key_of(uint64_t id)
{
    return id & INT64_MAX;
}

static struct block *find_block(struct heap_ledger *ledger, struct process_heap *process,
                                uint64_t id)
{
    const uint64_t *index = process ? u64_map_find(&process->blocks, key_of(id)) : NULL;
    return index ? &ledger->blocks.items[*index] : NULL;
}

static void forget_block(struct heap_ledger *ledger, struct process_heap *process, uint64_t id)
{
    vec_push(&ledger->spare_blocks, *u64_map_find(&process->blocks, key_of(id)));
    u64_map_remove(&process->blocks, key_of(id));
}

void heap_ledger_allocate(struct heap_ledger *ledger, const struct heap_entry *entry,
                          uint32_t process_labels)
{
    struct process_heap *process = open_process(ledger, entry->pid, process_labels);
    struct block block = { .site = find_site(ledger, entry->stack, entry->label_set),
                           .is_held = entry->is_held,
                           .awaits_type = entry->awaits_type,
                           .amount = entry->amount,
                           .time_ns = entry->time_ns,
                           .peak_serial = ledger->peak_serial };
    if (!block.awaits_type)
        count_allocation(ledger, &block, block.amount.bytes);
    if (block.is_held)
        change_live(ledger, process, &block, 1, entry->time_ns);
    if (!block.is_held && !block.awaits_type)
        return;
    if (!ledger->spare_blocks.len) {
        vec_push(&ledger->spare_blocks, ledger->blocks.len);
        vec_push(&ledger->blocks, block);
    }
    uint32_t index = ledger->spare_blocks.items[--ledger->spare_blocks.len];
    ledger->blocks.items[index] = block;
    *u64_map_slot(&process->blocks, key_of(entry->id)) = index;
}

static void move_block(struct heap_ledger *ledger, struct block *block, uint32_t new_site)
{
    struct allocation_site *from = touch_site(ledger, block->site),
                           *to = touch_site(ledger, new_site);
    block->site = new_site;
    if (!block->is_held)
        return;
    add_amount(&from->live, block->amount, -1);
    add_amount(&to->live, block->amount, 1);
    if (block->peak_serial != ledger->peak_serial) {
        from->peak_bytes = value_sum(from->peak_bytes, -block->amount.bytes);
        to->peak_bytes = value_sum(to->peak_bytes, block->amount.bytes);
    }
}

void heap_ledger_set_type(struct heap_ledger *ledger, uint32_t pid, uint64_t id, const char *type,
                          uint64_t size)
{
    struct profile *profile = ledger->profile;
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    struct block *block = find_block(ledger, process, id);
    if (!block || !block->awaits_type)
        return;
    if (*type) {
        struct allocation_site untyped = ledger->sites.items[block->site];
        struct label label = { .key = profile_string(profile, LABEL_TYPE),
                               .text = profile_string(profile, type) };
        move_block(ledger, block,
                   find_site(ledger, untyped.stack,
                             profile_label_set_with(profile, untyped.label_set, label)));
    }
    count_allocation(ledger, block,
                     size ? rounded(block->amount.objects * (double)size) : block->amount.bytes);
    if (!block->is_held)
        forget_block(ledger, process, id);
}

void heap_ledger_free(struct heap_ledger *ledger, uint32_t pid, uint64_t id, int64_t time_ns)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    struct block *block = find_block(ledger, process, id);
    if (!block)
        return;
    if (block->is_held)
        change_live(ledger, process, block, -1, time_ns);
    block->is_held = false;
    if (!block->awaits_type)
        forget_block(ledger, process, id);
}

void heap_ledger_note_resident(struct heap_ledger *ledger, uint32_t pid, uint32_t process_labels,
                               int64_t time_ns, int64_t bytes)
{
    extend_curve(ledger->profile, &open_process(ledger, pid, process_labels)->resident, time_ns,
                 bytes);
}

void heap_ledger_end_process(struct heap_ledger *ledger, uint32_t pid, int64_t time_ns)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    if (!process)
        return;
    if (process->live_bytes)
        extend_curve(ledger->profile, &process->live, time_ns, process->live_bytes);
    close_window(ledger->profile, &process->live);
    close_window(ledger->profile, &process->resident);
    uint64_t id, index;
    for (size_t at = 0; u64_map_next(&process->blocks, &at, &id, &index);) {
        struct block *block = &ledger->blocks.items[index];
        if (block->awaits_type)
            count_allocation(ledger, block, block->amount.bytes);
        if (block->is_held) {
            add_amount(&ledger->sites.items[block->site].left_behind, block->amount, 1);
            change_live(ledger, process, block, -1, time_ns);
        }
        vec_push(&ledger->spare_blocks, index);
    }
    u64_map_remove(&ledger->processes, pid);
    destroy_process(process);
}

void heap_ledger_settle(struct heap_ledger *ledger)
{
    for (size_t i = 0; i < ledger->sites.len; i++) {
        struct allocation_site *site = touch_site(ledger, i);
        struct heap_amount held = site->left_behind;
        add_amount(&held, site->live, 1);
        if (!site->sample_plus_one && !held.bytes && !site->peak_bytes)
            continue;
        int64_t *values = profile_values(ledger->profile, sample_of(ledger, site));
        values[ledger->inuse_objects] = rounded(held.objects);
        values[ledger->inuse_space] = held.bytes;
        values[ledger->peak_space] = site->peak_bytes;
    }
    uint64_t pid, value;
    for (size_t at = 0; u64_map_next(&ledger->processes, &at, &pid, &value);) {
        struct process_heap *process = (struct process_heap *)(uintptr_t)value;
        if (window_is_over(&process->live, ledger->profile->duration_ns))
            close_window(ledger->profile, &process->live);
        if (window_is_over(&process->resident, ledger->profile->duration_ns))
            close_window(ledger->profile, &process->resident);
    }
}
