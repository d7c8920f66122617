// Something that the reader of a profile should know, kept as data. Programs go by its code and
// its amounts; the sentence is made last, for people, and is never parsed.
//
// A profile keeps each finding's template with it, so a file describes itself, and there is no
// central list of kinds.
#pragma once

#include "base/strtab.h"

struct profile;

// The code of a warning from a file that holds only its sentence.
#define FINDING_UNCLASSIFIED "unclassified"
// The code of the warning that a recording was cut off, or goes on.
#define FINDING_UNFINISHED "unfinished-recording"
#define FINDING_RANKS_MISSING "ranks-missing"
#define FINDING_FILE_LEFT_OUT "file-left-out"
#define FINDING_EVENT_SCALED "event-scaled"
#define FINDING_EVENT_THROTTLED "event-throttled"
#define FINDING_EVENT_ON_SOME_CORES "event-on-some-cores"
#define FINDING_SEARCH_CUT "holder-search-cut"

// The numbers are in the file.
enum severity {
    SEVERITY_NOTE = 0,
    SEVERITY_WARNING = 1
};

enum {
    FINDING_AMOUNTS = 3
};

// Define each kind once, as a constant, beside the code that detects it.
struct finding_kind {
    const char *code; // lower case with hyphens; part of the file's contract
    enum severity severity;
    // The template of the sentence, with its remedy. It may hold:
    //     {subject} {detail}   those texts
    //     {0}                  an amount
    //     {0/1%} {0/1%%}       one amount's percentage of another, to a tenth or whole
    //     {0|was|were}         the first text if the amount is 1, else the second
    const char *sentence;
};

// What a detector reports. It borrows its texts.
struct finding {
    const struct finding_kind *kind;
    const char *subject; // the file, program or name that it is about; may be NULL
    const char *detail;  // a cause that varies, as a clause; may be NULL
    int64_t amounts[FINDING_AMOUNTS];
};

// A finding in a profile. No two have the same code, subject and detail.
struct finding_record {
    str_id code, subject, detail;
    str_id sentence; // the template
    enum severity severity;
    bool is_worst_of_several; // merged profiles had it with other amounts too
    int64_t amounts[FINDING_AMOUNTS];
};

// Copies the finding. It replaces one with the same code, subject and detail.
void profile_add_finding(struct profile *profile, struct finding finding);
// The same, for texts that are in the profile already.
void profile_add_finding_record(struct profile *profile, struct finding_record record);
// Adds the findings of `from`. Of two like ones, that with the larger first figure stays.
void profile_merge_findings(struct profile *into, const struct profile *from);

// The first with that code, or NULL. Valid until the findings change.
const struct finding_record *profile_find_finding(const struct profile *profile, const char *code);
// The first with SEVERITY_WARNING, or NULL.
const struct finding_record *profile_first_warning(const struct profile *profile);

// Removes all with the kind's code.
void profile_remove_findings(struct profile *profile, const struct finding_kind *kind);
// Later ones move up, so remove several by going backwards.
void profile_remove_finding_at(struct profile *profile, size_t index);
void profile_clear_findings(struct profile *profile);
// An old file has its warnings as sentences, which may repeat a finding that has a code.
void profile_drop_repeated_findings(struct profile *profile);

// The caller frees these. A profile's warnings are the sentences of its SEVERITY_WARNING findings.
char *finding_sentence(const struct profile *profile, const struct finding_record *record);
string_vec profile_warnings(const struct profile *profile);

bool finding_code_is_valid(const char *code);
