// A profile at a glance.
#pragma once

#include "report/records.h"

// What `auger record` prints when it ends.
void report_recording_summary(const struct profile *profile, FILE *out);

// What `auger info` prints, as text and as JSON. docs/reports.md lists the fields.
void report_info(const struct profile *profile, FILE *out);
json_t *report_info_json(const struct profile *profile);
void report_info_data(const struct profile *profile, enum output_format format, FILE *out);
