#include "features/heap/ledger_internal.h"

#include <math.h>

#define MOST_BYTES_EACH 0x1p52

enum {
    // A block is left out of the metric of growth if it lived for less than this part of the time
    // that had passed.
    BRIEF_PART = 100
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
    ledger->growth_space = profile_add_metric(profile, METRIC_GROWTH_SPACE, UNIT_BYTES);
    return ledger;
}

static void destroy_process(struct process_heap *process)
{
    u64_map_deinit(&process->blocks);
    vec_free(&process->young);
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

void heap_ledger_observe(struct heap_ledger *ledger, struct heap_observer observer)
{
    ledger->observer = observer;
}

static struct process_heap *open_process(struct heap_ledger *ledger, uint32_t pid, uint32_t labels)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    if (!process) {
        process = xcalloc(1, sizeof *process);
        *u64_map_slot(&ledger->processes, pid) = (uintptr_t)process;
        process->pid = pid;
        process->live = byte_curve_named(ledger->profile, COUNTER_LIVE_BYTES);
    }
    process->live.counter.label_set = labels;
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

static bool is_in_peak(const struct heap_ledger *ledger, const struct block *block)
{
    return block->peak_serial == ledger->peak_serial ? block->was_in_peak
                                                     : block_counts(block->state);
}

static void add_growth(struct heap_ledger *ledger, const struct block *block, int sign,
                       int64_t time_ns)
{
    profile_add_timed(ledger->profile, sample_of(ledger, &ledger->sites.items[block->site]),
                      ledger->growth_space, sign * block->amount.bytes, time_ns, 0);
}

// Growth is booked late, at the time of the allocation, so that brief blocks cost no ticks.
static void book(struct heap_ledger *ledger, struct block *block)
{
    if (!block->is_booked)
        add_growth(ledger, block, 1, block->time_ns);
    block->is_booked = true;
}

static void change_live(struct heap_ledger *ledger, struct process_heap *process,
                        const struct block *block, int sign)
{
    add_amount(&touch_site(ledger, block->site)->live, block->amount, sign);
    process->live_bytes = value_sum(process->live_bytes, sign * block->amount.bytes);
    ledger->live_bytes = value_sum(ledger->live_bytes, sign * block->amount.bytes);
    if (ledger->live_bytes > ledger->peak_bytes) {
        ledger->peak_bytes = ledger->live_bytes;
        ledger->peak_serial++;
    }
}

void ledger_set_state(struct heap_ledger *ledger, struct process_heap *process, struct block *block,
                      enum block_state state, int64_t time_ns)
{
    int change = block_counts(state) - block_counts(block->state);
    if (change < 0 && block->state == BLOCK_HELD && time_ns - block->time_ns > time_ns / BRIEF_PART)
        book(ledger, block);
    // One that has turned out to be merely young is taken back as if it had never counted.
    if (change < 0 && block->is_booked)
        add_growth(ledger, block, -1, block->state == BLOCK_HELD ? time_ns : block->time_ns);
    block->is_booked &= change >= 0;
    block->was_in_peak = is_in_peak(ledger, block);
    block->peak_serial = ledger->peak_serial;
    block->state = state;
    if (!change)
        return;
    change_live(ledger, process, block, change);
    byte_curve_extend(ledger->profile, &process->live, time_ns, process->live_bytes);
}

static void count_allocation(struct heap_ledger *ledger, struct block *block, int64_t bytes)
{
    struct allocation_site *site = &ledger->sites.items[block->site_without_holder];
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

struct block *ledger_find_block(struct heap_ledger *ledger, struct process_heap *process,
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
    uint32_t site = find_site(ledger, entry->stack, entry->label_set);
    struct block block = { .address = entry->address,
                           .site = site,
                           .site_without_holder = site,
                           .state = BLOCK_FREED,
                           .is_collected = entry->is_collected,
                           .is_for_code = entry->is_for_code,
                           .awaits_type = entry->awaits_type,
                           .amount = entry->amount,
                           .time_ns = entry->time_ns };
    if (!block.awaits_type)
        count_allocation(ledger, &block, block.amount.bytes);
    if (ledger->observer.allocated)
        ledger->observer.allocated(ledger->observer.context, entry);
    if (!entry->is_held && !block.awaits_type)
        return;
    if (!ledger->spare_blocks.len) {
        vec_push(&ledger->spare_blocks, ledger->blocks.len);
        vec_push(&ledger->blocks, block);
    }
    uint32_t index = ledger->spare_blocks.items[--ledger->spare_blocks.len];
    ledger->blocks.items[index] = block;
    *u64_map_slot(&process->blocks, key_of(entry->id)) = index;
    if (entry->is_held && entry->is_collected)
        survival_admit(ledger, process, entry->id, entry->time_ns);
    else if (entry->is_held)
        ledger_set_state(ledger, process, &ledger->blocks.items[index], BLOCK_HELD, entry->time_ns);
}

static uint32_t site_with(struct heap_ledger *ledger, uint32_t index, const char *key, str_id text)
{
    struct allocation_site site = ledger->sites.items[index];
    struct label label = { .key = profile_string(ledger->profile, key), .text = text };
    return find_site(ledger, site.stack,
                     profile_label_set_with(ledger->profile, site.label_set, label));
}

void ledger_add_label(struct heap_ledger *ledger, struct block *block, const char *key, str_id text)
{
    uint32_t new_site = site_with(ledger, block->site, key, text);
    if (new_site == block->site)
        return;
    struct allocation_site *from = touch_site(ledger, block->site),
                           *to = touch_site(ledger, new_site);
    if (block->is_booked)
        add_growth(ledger, block, -1, block->time_ns);
    block->is_booked = false;
    block->site = new_site;
    if (block_counts(block->state)) {
        add_amount(&from->live, block->amount, -1);
        add_amount(&to->live, block->amount, 1);
    }
    if (is_in_peak(ledger, block)) {
        from->peak_bytes = value_sum(from->peak_bytes, -block->amount.bytes);
        to->peak_bytes = value_sum(to->peak_bytes, block->amount.bytes);
    }
}

void heap_ledger_set_type(struct heap_ledger *ledger, uint32_t pid, uint64_t id, const char *type,
                          uint64_t size)
{
    struct profile *profile = ledger->profile;
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    struct block *block = ledger_find_block(ledger, process, id);
    if (!block || !block->awaits_type)
        return;
    if (*type) {
        str_id name = profile_string(profile, type);
        ledger_add_label(ledger, block, LABEL_TYPE, name);
        block->site_without_holder =
            site_with(ledger, block->site_without_holder, LABEL_TYPE, name);
    }
    count_allocation(ledger, block,
                     size ? rounded(block->amount.objects * (double)size) : block->amount.bytes);
    if (block->state == BLOCK_FREED)
        forget_block(ledger, process, id);
}

void heap_ledger_free(struct heap_ledger *ledger, uint32_t pid, uint64_t id, int64_t time_ns)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    struct block *block = ledger_find_block(ledger, process, id);
    if (!block)
        return;
    survival_note_death(ledger, process, block);
    ledger_set_state(ledger, process, block, BLOCK_FREED, time_ns);
    if (!block->awaits_type)
        forget_block(ledger, process, id);
}

bool heap_ledger_next_block(const struct heap_ledger *ledger, uint32_t pid, size_t *position,
                            struct heap_block *found)
{
    const struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    uint64_t id, index;
    if (!process || !u64_map_next(&process->blocks, position, &id, &index))
        return false;
    const struct block *block = &ledger->blocks.items[index];
    *found = (struct heap_block){ block->address, block->amount.bytes, block->time_ns, block->state,
                                  block->is_collected };
    return true;
}

void heap_ledger_end_process(struct heap_ledger *ledger, uint32_t pid, int64_t time_ns)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    if (!process)
        return;
    survival_infer_fates(ledger, process, time_ns);
    if (process->live_bytes)
        byte_curve_extend(ledger->profile, &process->live, time_ns, process->live_bytes);
    byte_curve_flush(ledger->profile, &process->live);
    uint64_t id, index;
    for (size_t at = 0; u64_map_next(&process->blocks, &at, &id, &index);) {
        struct block *block = &ledger->blocks.items[index];
        if (block->awaits_type)
            count_allocation(ledger, block, block->amount.bytes);
        if (block_counts(block->state)) {
            book(ledger, block);
            add_amount(&ledger->sites.items[block->site].left_behind, block->amount, 1);
            change_live(ledger, process, block, -1);
        }
        block->state = BLOCK_FREED;
        vec_push(&ledger->spare_blocks, index);
    }
    u64_map_remove(&ledger->processes, pid);
    destroy_process(process);
}

void heap_ledger_settle(struct heap_ledger *ledger)
{
    vec_for_each (block, &ledger->blocks)
        if (block_counts(block->state))
            book(ledger, block);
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
    for (size_t at = 0; u64_map_next(&ledger->processes, &at, &pid, &value);)
        byte_curve_settle(ledger->profile, &((struct process_heap *)(uintptr_t)value)->live);
}
