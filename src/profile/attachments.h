// What a profile holds beyond pprof's own fields. Times count from the profile's start.
//
// The profile owns these tables, and the bytes of code and sources, which are in its arena.
#pragma once

#include "base/strtab.h"
#include "profile/finding.h"
#include "profile/memory_record.h"

// A line of `auger info`. Merging keeps the first text of each key, but a failure's exit status.
struct fact {
    str_id key, text;
};

// A count that merging adds up.
struct tally {
    str_id key;
    int64_t count;
};

// One program image: a process that execs has an entry for each.
struct process_record {
    uint32_t label_set; // pid, process, host and rank, as on its samples
    uint32_t parent_pid;
    str_id command;
    int64_t start_ns, end_ns;
};

// The numbers are in the file.
enum marker_kind {
    MARKER_INSTANT = 0,
    MARKER_REGION = 1,
    MARKER_FRAME = 2,
    MARKER_PAUSE = 3
};

struct marker {
    int64_t start_ns, duration_ns;
    str_id name;
    uint32_t kind;
    uint32_t label_set; // whose it is: pid, tid and so on
};

// Exact totals, which hold even where a busy region's markers were thinned.
struct region_total {
    str_id name;
    int64_t count, total_ns;
};

// A point of a curve, such as a process's live bytes.
struct counter_point {
    int64_t time_ns;
    double value;
    str_id name, unit;
    uint32_t label_set;
};

// The machine code of one function. `address` is in the same terms as its locations' addresses.
struct code {
    uint32_t mapping, function;
    uint64_t address;
    struct bytes bytes;
    const struct code_line {
        uint32_t offset; // holds up to the next entry's
        str_id file;
        uint32_t line;
    } * lines;
    size_t line_count;
    const struct code_target {
        uint64_t address; // outside the function, and branched to or referred to by it
        str_id name;
    } * targets;
    size_t target_count;
};

// Whole lines of a source file. A file may have several excerpts.
struct source_excerpt {
    str_id file; // as in its functions
    uint32_t first_line;
    struct bytes text;
};

struct attachments {
    VEC(struct fact) facts;
    VEC(struct tally) tallies;
    VEC(struct finding_record) findings; // changed only through finding.h
    VEC(struct process_record) processes;
    VEC(struct marker) markers;
    VEC(struct region_total) regions;
    VEC(struct counter_point) counters;
    VEC(struct memory_record) memory;
    VEC(struct code) code;
    VEC(struct source_excerpt) sources;

    struct arena arena;
    struct id_table code_index, source_index, finding_index;
    struct u64_map region_index;
};

void attachments_deinit(struct attachments *attached);

void profile_set_fact(struct profile *profile, const char *key, const char *text);
// NULL when absent.
const char *profile_fact(const struct profile *profile, const char *key);
// Whether it is or holds a recording that was cut off, or goes on.
bool profile_is_unfinished(const struct profile *profile);
// The program's exit status if it has one other than 0, else NULL.
const char *profile_failure(const struct profile *profile);
// NULL when unknown, as for another tool's profile. Recordings that state none are of x86-64.
const char *profile_architecture(const struct profile *profile);
void profile_add_tally(struct profile *profile, const char *key, int64_t count);
int64_t profile_tally(const struct profile *profile, const char *key);
void profile_add_region_total(struct profile *profile, struct region_total added);
// These copy what their argument points to, and skip an entry that the profile already has.
void profile_add_code(struct profile *profile, const struct code *code);
void profile_add_source(struct profile *profile, const struct source_excerpt *excerpt);
