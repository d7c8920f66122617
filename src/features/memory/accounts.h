// Keeps each process's curve of resident memory and its memory_records. Only the builder's thread
// uses it, and times count from the profile's start.
#pragma once

#include "capture/target.h"
#include "features/heap/ledger.h"

struct accounts;

// What is known of a process when something is reported of it.
struct account_holder {
    uint32_t pid, label_set;
    bool is_covered;      // the heap's hooks have been in it from its start
    uint32_t forked_from; // the pid whose memory it began with, or 0
    int64_t start_ns;
};

struct accounts *accounts_create(struct profile *profile);
void accounts_destroy(struct accounts *accounts);
// For the heap's ledger.
struct heap_observer accounts_observer(struct accounts *accounts);

// `residency.highest` is of the time since the recording began.
void accounts_note_residency(struct accounts *accounts, const struct account_holder *holder,
                             struct residency residency, int64_t time_ns);
// `ledger` is NULL without --heap.
void accounts_note_areas(struct accounts *accounts, const struct account_holder *holder,
                         const struct heap_ledger *ledger, const struct memory_area *areas,
                         size_t count, int64_t time_ns);
// All processes that matter have just had their areas noted.
void accounts_end_round(struct accounts *accounts, int64_t time_ns);
// After the ledger has ended the process.
void accounts_end_process(struct accounts *accounts, uint32_t pid, uint32_t label_set);
void accounts_settle(struct accounts *accounts);
