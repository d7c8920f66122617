// The readers of other tools' formats. Each fills an empty profile, and starts its warnings with
// `name`. Text has been through text_as_utf8.
#pragma once

#include "profile/profile.h"

// jemalloc's heap_v2 dumps, plain or symbolized, and gperftools' heap profiles.
bool heap_dump_detect(struct bytes text);
bool heap_dump_read(struct bytes text, const char *name, struct profile *profile,
                    struct error *error);

bool gperftools_cpu_detect(struct bytes data);
bool gperftools_cpu_read(struct bytes data, const char *name, struct profile *profile,
                         struct error *error);

bool perf_script_detect(struct bytes text);
bool perf_script_read(struct bytes text, const char *name, struct profile *profile,
                      struct error *error);

bool folded_detect(struct bytes text);
bool folded_read(struct bytes text, const char *name, struct profile *profile, struct error *error);
