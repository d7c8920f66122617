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

void memory_write_records(const struct view_request *request, const struct memory_report *report);
