// Tells a garbage collector's live objects from those that are merely young.
//
// Most objects are dropped at once, and are not freed until the next collection. So a new one
// counts as held only until the next is sampled, and again once a collection has kept it or a
// search has reached it.
#include "features/heap/ledger_internal.h"

enum {
    FEWEST_PRECEDENTS = 4,
    LEAST_PERCENT = 90 // of its site's objects that must agree, for a fate to be inferred
};

static struct allocation_site *origin_of(struct heap_ledger *ledger, const struct block *block)
{
    return &ledger->sites.items[block->site_without_holder];
}

static void tell_observer(struct heap_ledger *ledger, const struct process_heap *process,
                          const struct block *block, bool is_kept)
{
    if (block->state == BLOCK_YOUNG && ledger->observer.judged)
        ledger->observer.judged(ledger->observer.context, process->pid, block->time_ns,
                                block->amount.bytes, is_kept);
}

static bool is_unjudged(const struct block *block)
{
    return block && (block->state == BLOCK_NEWEST || block->state == BLOCK_YOUNG);
}

static void keep(struct heap_ledger *ledger, struct process_heap *process, struct block *block,
                 int64_t time_ns)
{
    origin_of(ledger, block)->kept += is_unjudged(block);
    tell_observer(ledger, process, block, true);
    ledger_set_state(ledger, process, block, BLOCK_HELD, time_ns);
}

void survival_admit(struct heap_ledger *ledger, struct process_heap *process, uint64_t id,
                    int64_t time_ns)
{
    struct block *before = ledger_find_block(ledger, process, process->newest);
    if (before && before->state == BLOCK_NEWEST)
        ledger_set_state(ledger, process, before, BLOCK_YOUNG, time_ns);
    ledger_set_state(ledger, process, ledger_find_block(ledger, process, id), BLOCK_NEWEST,
                     time_ns);
    process->newest = id;
    vec_push(&process->young, id);
}

void survival_note_death(struct heap_ledger *ledger, struct process_heap *process,
                         struct block *block)
{
    origin_of(ledger, block)->died += is_unjudged(block);
    tell_observer(ledger, process, block, false);
}

void heap_ledger_end_collection(struct heap_ledger *ledger, uint32_t pid, uint64_t last_id,
                                int64_t time_ns)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    if (!process)
        return;
    size_t left = 0;
    vec_for_each (id, &process->young) {
        struct block *block = ledger_find_block(ledger, process, *id);
        if (is_unjudged(block) && *id <= last_id)
            keep(ledger, process, block, time_ns);
        else if (is_unjudged(block))
            process->young.items[left++] = *id;
    }
    process->young.len = left;
}

// A majority vote in constant memory: each other holder cancels one of the leader's objects.
static void vote(struct allocation_site *site, str_id holder)
{
    site->named++;
    if (!site->holder_lead)
        site->usual_holder = holder;
    site->holder_lead += site->usual_holder == holder ? 1 : -1;
}

void heap_ledger_set_holder(struct heap_ledger *ledger, uint32_t pid, uint64_t id,
                            const char *holder, int64_t time_ns)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    struct block *block = ledger_find_block(ledger, process, id);
    if (!block || block->state == BLOCK_FREED)
        return;
    str_id name = profile_string(ledger->profile, holder);
    if (block->site == block->site_without_holder)
        vote(origin_of(ledger, block), name);
    ledger_add_label(ledger, block, LABEL_HOLDER, name);
    keep(ledger, process, block, time_ns);
}

void heap_ledger_drop(struct heap_ledger *ledger, uint32_t pid, uint64_t id, int64_t time_ns)
{
    struct process_heap *process = u64_map_pointer(&ledger->processes, pid);
    struct block *block = ledger_find_block(ledger, process, id);
    // The compiler's results are kept by the runtime's own tables, which no search enters.
    if (!block || block->state == BLOCK_FREED || (block->is_for_code && block->state == BLOCK_HELD))
        return;
    survival_note_death(ledger, process, block);
    ledger_set_state(ledger, process, block, BLOCK_DROPPED, time_ns);
}

static bool mostly(uint64_t agreeing, uint64_t all)
{
    return all >= FEWEST_PRECEDENTS && agreeing * 100 >= all * LEAST_PERCENT;
}

// A process that is killed leaves objects that nothing has judged or reached. Each gets the fate
// and the holder that nearly all others of its stack and type had.
void survival_infer_fates(struct heap_ledger *ledger, struct process_heap *process, int64_t time_ns)
{
    int64_t kept_bytes = 0, named_bytes = 0, unknown_bytes = 0;
    uint64_t id, index;
    for (size_t at = 0; u64_map_next(&process->blocks, &at, &id, &index);) {
        struct block *block = &ledger->blocks.items[index];
        struct allocation_site origin = *origin_of(ledger, block);
        if (block->state == BLOCK_YOUNG &&
            mostly(origin.kept, (uint64_t)origin.kept + origin.died)) {
            tell_observer(ledger, process, block, true);
            ledger_set_state(ledger, process, block, BLOCK_HELD, time_ns);
            kept_bytes = value_sum(kept_bytes, block->amount.bytes);
        } else if (is_unjudged(block) && mostly(origin.died, (uint64_t)origin.kept + origin.died)) {
            tell_observer(ledger, process, block, false);
            ledger_set_state(ledger, process, block, BLOCK_DROPPED, time_ns);
        }
        if (!block->is_collected || !block_counts(block->state) ||
            block->site != block->site_without_holder)
            continue;
        // The lead is those that agree less those that do not.
        if (mostly(((uint64_t)origin.named + origin.holder_lead) / 2, origin.named)) {
            ledger_add_label(ledger, block, LABEL_HOLDER, origin.usual_holder);
            named_bytes = value_sum(named_bytes, block->amount.bytes);
        } else {
            unknown_bytes = value_sum(unknown_bytes, block->amount.bytes);
        }
    }
    if (kept_bytes)
        profile_add_tally(ledger->profile, TALLY_LIVE_ESTIMATED, kept_bytes);
    if (named_bytes)
        profile_add_tally(ledger->profile, TALLY_HOLDER_ESTIMATED, named_bytes);
    if (unknown_bytes)
        profile_add_tally(ledger->profile, TALLY_HOLDER_UNKNOWN, unknown_bytes);
}
