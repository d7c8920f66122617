// What `auger memory` shows, for its text in memory.c and its rows in memory_records.c.
#pragma once

#include "query/keepers.h"
#include "query/residents.h"
#include "report/views.h"

struct memory_report {
    struct residents residents;
    struct keepers keepers;
    string_vec notes;
};

// Call memory_report_deinit even after a failure.
bool memory_report_init(struct memory_report *report, const struct profile *profile,
                        const struct query *query, struct error *error);
void memory_report_deinit(struct memory_report *report);

// An object with the processes, their peak together, and the notes.
json_t *memory_heading(const struct profile *profile, const struct memory_report *report);
void memory_write_records(const struct view_request *request, const struct memory_report *report);
