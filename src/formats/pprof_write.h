// Writes a profile as a pprof file, with all that pprof lacks in extension fields.
// Samples whose values are all 0 are left out, and so are their ticks.
//
// The profile is only read, and must not change during a call.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

// Adds one compact gzip member to `out`.
void pprof_write(const struct profile *profile, buffer *out);

// Follows one growing profile, so that its file can grow with it.
struct pprof_appender *pprof_appender_create(void);
void pprof_appender_destroy(struct pprof_appender *appender);

// Adds one gzip member with what changed since the previous call; the first call adds everything.
// Returns false and adds nothing when the change is no addition, such as a coarsened timeline, a
// new metric or thinned markers. Start a new file with a new appender then.
//
// Each changed sample repeats its stack, so such a file grows faster than a compact one.
bool pprof_append(struct pprof_appender *appender, const struct profile *profile, buffer *out);
// For a timeline that was rewritten straight after an append, with its slots as wide as before:
// the file keeps the finer ticks that it has, and can go on growing.
void pprof_appender_keep_ticks(struct pprof_appender *appender, const struct timeline *timeline);
