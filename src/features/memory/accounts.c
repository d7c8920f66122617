#include "features/memory/accounts.h"

#include "features/heap/curve.h"
#include "features/memory/history.h"
#include "features/memory/split.h"

enum {
    AFTERMATH_PERCENT = 6 // of resident memory
};

// A process's part in one record, whose young objects may still be judged.
struct stake {
    int64_t time_ns;
    int64_t young_left;    // resident bytes
    double resident_share; // of each young sample
};

struct account {
    bool has_records;
    size_t records; // the index of its peak's, after which comes its end's
    struct byte_curve curve;
    struct part_history history;
    struct territory territory;
    struct split shared; // from the latest reading
    int64_t shared_ns;
    int64_t file_bytes;   // of that reading, in full
    int64_t peak_reading; // the resident bytes of the reading that the peak's parts come from
    struct stake stakes[MEMORY_MOMENT_COUNT];
};

struct accounts {
    struct profile *profile;
    struct u64_map by_pid;
    size_t tree_record_plus_one;
};

static struct account *account_of(struct accounts *accounts, uint32_t pid)
{
    uint64_t *slot = u64_map_slot(&accounts->by_pid, pid);
    if (!*slot)
        *slot = (uintptr_t)xcalloc(1, sizeof(struct account));
    return (struct account *)(uintptr_t)*slot;
}

static struct memory_record *record_of(struct accounts *accounts, const struct account *account,
                                       enum memory_moment moment)
{
    size_t index = moment == MEMORY_AT_TREE_PEAK ? accounts->tree_record_plus_one - 1
                                                 : account->records + moment;
    return &accounts->profile->attached.memory.items[index];
}

static void on_allocated(void *accounts, const struct heap_entry *entry)
{
    territory_add(&account_of(accounts, entry->pid)->territory, entry);
}

// An object that is young at a reading turns out later to have been live or garbage.
static void on_judged(void *context, uint32_t pid, int64_t time_ns, int64_t bytes, bool is_kept)
{
    struct account *account = account_of(context, pid);
    for (int moment = 0; moment < MEMORY_MOMENT_COUNT; moment++) {
        struct stake *stake = &account->stakes[moment];
        if (!stake->young_left || time_ns > stake->time_ns)
            continue;
        int64_t moved = (int64_t)((double)bytes * stake->resident_share) + 1;
        moved = MIN(moved, stake->young_left);
        int64_t *parts = record_of(context, account, moment)->parts;
        parts[MEMORY_GC_YOUNG] -= moved;
        parts[is_kept ? MEMORY_GC_LIVE : MEMORY_GC_GARBAGE] += moved;
        stake->young_left -= moved;
    }
}

struct heap_observer accounts_observer(struct accounts *accounts)
{
    return (struct heap_observer){ accounts, on_allocated, on_judged };
}

struct accounts *accounts_create(struct profile *profile)
{
    struct accounts *accounts = xcalloc(1, sizeof *accounts);
    accounts->profile = profile;
    return accounts;
}

static void destroy_account(struct account *account)
{
    u64_map_deinit(&account->territory.addresses);
    free(account);
}

void accounts_destroy(struct accounts *accounts)
{
    uint64_t pid, account;
    for (size_t at = 0; u64_map_next(&accounts->by_pid, &at, &pid, &account);)
        destroy_account((struct account *)(uintptr_t)account);
    u64_map_deinit(&accounts->by_pid);
    free(accounts);
}

// A rank may become known late.
static void set_labels(struct accounts *accounts, struct account *account, uint32_t label_set)
{
    record_of(accounts, account, MEMORY_AT_PEAK)->label_set = label_set;
    record_of(accounts, account, MEMORY_AT_END)->label_set = label_set;
    account->curve.counter.label_set = account->history.label_set = label_set;
}

static struct account *open_records(struct accounts *accounts, const struct account_holder *holder)
{
    struct account *account = account_of(accounts, holder->pid);
    struct attachments *attached = &accounts->profile->attached;
    if (!account->has_records) {
        account->has_records = true;
        account->records = attached->memory.len;
        account->curve = byte_curve_named(accounts->profile, COUNTER_RSS);
        vec_push(&attached->memory, (struct memory_record){ .moment = MEMORY_AT_PEAK });
        vec_push(&attached->memory, (struct memory_record){ .moment = MEMORY_AT_END });
    }
    set_labels(accounts, account, holder->label_set);
    return account;
}

static void raise_peak(struct memory_record *peak, int64_t bytes, int64_t time_ns)
{
    if (bytes <= peak->resident)
        return;
    peak->resident = bytes;
    peak->time_ns = time_ns;
}

void accounts_note_residency(struct accounts *accounts, const struct account_holder *holder,
                             struct residency residency, int64_t time_ns)
{
    struct account *account = open_records(accounts, holder);
    byte_curve_extend(accounts->profile, &account->curve, time_ns, residency.now);
    raise_peak(record_of(accounts, account, MEMORY_AT_PEAK), MAX(residency.now, residency.highest),
               time_ns);
    // What has come since the last reading is unexplained. If memory has gone, that reading stays.
    struct memory_record *end = record_of(accounts, account, MEMORY_AT_END);
    if (time_ns >= end->time_ns && residency.now >= memory_explained(end->parts)) {
        end->resident = residency.now;
        end->time_ns = time_ns;
    }
}

static struct stake stake_in(const struct split *split, int64_t time_ns)
{
    int64_t young = split->parts[MEMORY_GC_YOUNG];
    return (struct stake){ time_ns, young,
                           young ? (double)young / (double)MAX(split->young_bytes, young) : 0 };
}

// A program that frees its data before it exits stays as large, or even grows by a few pages. What
// made it so large is in the earlier reading.
static bool is_aftermath(const int64_t *peak_parts, const int64_t *parts, int64_t resident)
{
    int64_t was_used = peak_parts[MEMORY_MALLOC] + peak_parts[MEMORY_GC_LIVE];
    int64_t is_used = parts[MEMORY_MALLOC] + parts[MEMORY_GC_LIVE] + parts[MEMORY_GC_YOUNG];
    int64_t margin = resident / 100 * AFTERMATH_PERCENT;
    return resident - memory_explained(peak_parts) <= margin && was_used - is_used > margin;
}

void accounts_note_areas(struct accounts *accounts, const struct account_holder *holder,
                         const struct heap_ledger *ledger, const struct memory_area *areas,
                         size_t count, int64_t time_ns)
{
    struct account *account = open_records(accounts, holder);
    const struct account *parent =
        holder->forked_from ? u64_map_pointer(&accounts->by_pid, holder->forked_from) : NULL;
    struct split_request request = { .areas = areas,
                                     .area_count = count,
                                     .ledger = ledger,
                                     .pid = holder->pid,
                                     .territory = &account->territory,
                                     .parent_territory = parent ? &parent->territory : NULL,
                                     .parent_pid = holder->forked_from,
                                     .fork_ns = holder->start_ns,
                                     .is_covered =
                                         holder->is_covered && (parent || !holder->forked_from) };
    struct split whole;
    split_memory(&request, &whole, &account->shared);
    account->shared_ns = time_ns;
    account->file_bytes = whole.file_bytes;
    part_history_extend(accounts->profile, &account->history, time_ns, whole.parts);

    struct memory_record *end = record_of(accounts, account, MEMORY_AT_END);
    end->resident = whole.resident;
    end->time_ns = time_ns;
    memcpy(end->parts, whole.parts, sizeof end->parts);
    account->stakes[MEMORY_AT_END] = stake_in(&whole, time_ns);
    if (whole.resident <= account->peak_reading)
        return;
    struct memory_record *peak = record_of(accounts, account, MEMORY_AT_PEAK);
    raise_peak(peak, whole.resident, time_ns);
    if (is_aftermath(peak->parts, whole.parts, whole.resident))
        return;
    memcpy(peak->parts, whole.parts, sizeof peak->parts);
    account->stakes[MEMORY_AT_PEAK] = stake_in(&whole, time_ns);
    account->peak_reading = whole.resident;
}

void accounts_end_round(struct accounts *accounts, int64_t time_ns)
{
    struct memory_record tree = { .moment = MEMORY_AT_TREE_PEAK, .time_ns = time_ns };
    uint64_t pid, pointer;
    int64_t file_shares = 0, most_files = 0;
    for (size_t at = 0; u64_map_next(&accounts->by_pid, &at, &pid, &pointer);) {
        const struct account *account = (struct account *)(uintptr_t)pointer;
        const struct split *shared = &account->shared;
        file_shares += shared->file_bytes;
        most_files = MAX(most_files, account->file_bytes);
        tree.resident += shared->resident;
        for (int part = 0; part < MEMORY_PART_COUNT; part++)
            tree.parts[part] += shared->parts[part];
    }
    // Other jobs that map the same files take shares of them, but the tree needs no fewer pages
    // than any one of its processes.
    int64_t shared_outside = MAX(most_files - file_shares, 0);
    tree.resident += shared_outside;
    tree.parts[MEMORY_FILES] += tree.parts[MEMORY_FILES] ? shared_outside : 0;
    struct attachments *attached = &accounts->profile->attached;
    if (!accounts->tree_record_plus_one && tree.resident) {
        vec_push(&attached->memory, (struct memory_record){ 0 });
        accounts->tree_record_plus_one = attached->memory.len;
    }
    struct memory_record *peak =
        tree.resident ? record_of(accounts, NULL, MEMORY_AT_TREE_PEAK) : NULL;
    bool is_peak = peak && tree.resident > peak->resident;
    if (is_peak && is_aftermath(peak->parts, tree.parts, tree.resident)) {
        raise_peak(peak, tree.resident, time_ns);
        is_peak = false;
    }
    if (is_peak)
        *peak = tree;
    for (size_t at = 0; u64_map_next(&accounts->by_pid, &at, &pid, &pointer);) {
        struct account *account = (struct account *)(uintptr_t)pointer;
        if (is_peak)
            account->stakes[MEMORY_AT_TREE_PEAK] = stake_in(&account->shared, account->shared_ns);
        account->shared = (struct split){ 0 };
        account->file_bytes = 0;
    }
}

void accounts_end_process(struct accounts *accounts, uint32_t pid, uint32_t label_set)
{
    struct account *account = u64_map_pointer(&accounts->by_pid, pid);
    if (!account)
        return;
    if (account->has_records) {
        set_labels(accounts, account, label_set);
        byte_curve_flush(accounts->profile, &account->curve);
        part_history_flush(accounts->profile, &account->history);
    }
    u64_map_remove(&accounts->by_pid, pid);
    destroy_account(account);
}

void accounts_settle(struct accounts *accounts)
{
    uint64_t pid, pointer;
    for (size_t at = 0; u64_map_next(&accounts->by_pid, &at, &pid, &pointer);) {
        struct account *account = (struct account *)(uintptr_t)pointer;
        byte_curve_settle(accounts->profile, &account->curve);
        part_history_settle(accounts->profile, &account->history);
    }
}
