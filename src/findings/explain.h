// What stands out in a profile, and what to try: the data of `auger explain`.
//
// A `struct finding` of profile/finding.h speaks of the recording, and is saved with it. A
// diagnosis speaks of the program, and is worked out anew for each query.
#pragma once

#include "base/arena.h"
#include "profile/profile.h"
#include "query/query.h"

// What a reader should look at to check a diagnosis.
enum evidence_kind {
    EVIDENCE_SOURCE,       // the diagnosis's line
    EVIDENCE_INSTRUCTIONS, // the machine code of that line
    EVIDENCE_TIME_RANGE,   // the threads, from `from_ns` to `to_ns`
    EVIDENCE_RANKS,        // the members that `by` tells apart
    EVIDENCE_MEMORY,       // what the line keeps, over time
    EVIDENCE_KINDS
};

extern const char *const evidence_names[EVIDENCE_KINDS];

struct evidence {
    enum evidence_kind kind;
    const char *metric;
    const char *by; // a label that splits it usefully, or NULL
    int64_t from_ns, to_ns;
};

// Its texts last as long as both the explanation and the profile.
struct diagnosis {
    const char *code;
    const char *file, *function; // "" when unknown
    uint32_t line;               // or 0
    uint32_t function_id;        // in the profile, or 0
    int64_t value;               // the cost
    const char *unit;
    double share;      // from 0 to 1, of what `whole` names
    const char *whole; // such as "CPU time"
    double saving;     // the share of that whole that following the advice may save
    const char *text, *advice, *command;
    struct evidence evidence;
};

// A rule for which the profile has no evidence.
struct unchecked {
    const char *code;
    const char *remedy; // such as "record with --wall"
};

struct explanation {
    VEC(struct diagnosis) findings; // by share, largest first
    VEC(struct unchecked) unchecked;
    VEC(const char *) notes; // sentences on what this profile hints at but cannot show
    bool is_empty;           // no sample passed the filters
    struct arena arena;
};

struct explain_options {
    // For the commands: the query's filters and the profile's files, as words for a shell, each
    // with a space before it. Both may be NULL.
    const char *filters, *files;
    const char *const *symbol_paths; // folders of moved binaries
    size_t symbol_path_count;
};

// Of the query, it uses the filters on stacks, labels and time, and what is the user's. Shares are
// of what passes. Call explanation_deinit even after a failure.
bool explain(struct explanation *explanation, const struct profile *profile,
             const struct query *query, const struct explain_options *options, struct error *error);
void explanation_deinit(struct explanation *explanation);
#define AUTO_EXPLANATION CLEANUP(explanation_deinit)

// Every code in turn, and NULL past the last.
const char *explain_code(size_t index);
