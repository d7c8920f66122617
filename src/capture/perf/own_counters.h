// The events that a CPU has under its maker's names, from libpfm4.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "capture/perf/counter_names.h"

typedef VEC(struct counter_code) counter_code_vec;

// Appends a code for each of this machine's kinds of core that has the event. With none, `error`
// has the cause as a clause.
bool own_counter_encode(const char *name, counter_code_vec *codes, struct error *error);
// Appends the names of all, each with its variants, as "NAME:VARIANT". The caller frees them.
bool own_counters_list(string_vec *names, struct error *error);
