// Something that the reader of a profile should know, kept as data. Programs go by its code and
// its amounts; the sentence is made last, for people, and is never parsed.
#pragma once

#include "base/memory.h"

struct profile;

enum severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING
};

enum {
    FINDING_AMOUNTS = 3
};

// Define each kind once, as a constant, beside the code that detects it.
struct finding_kind {
    const char *code; // lower case with hyphens; part of the file's contract
    enum severity severity;
    // The sentence, with its remedy. It may hold {subject}, {detail}, an amount as {0}, and one
    // amount's percentage of another as {0/1%}, or in whole percent as {0/1%%}.
    const char *sentence;
};

struct finding {
    const struct finding_kind *kind;
    const char *subject; // the file, program or name that it is about; may be NULL
    const char *detail;  // a cause that varies, as a clause; may be NULL
    int64_t amounts[FINDING_AMOUNTS];
};

// Copies the finding. It replaces one with the same code, subject and detail.
void profile_add_finding(struct profile *profile, struct finding finding);
