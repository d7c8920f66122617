// The extension fields' half of the pprof writer.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

// What the file holds so far. `{0}` stands for an empty file.
struct written_extensions {
    size_t ticks, markers, counters, code, sources;
    uint32_t timeline_generation;
    struct marker last_marker;
    struct counter_point last_counter;
    struct u64_map label_sets; // the profile's ids to the file's

    // Copies of the tables whose entries change in place.
    buffer facts, tallies, processes, regions, memory;
    buffer findings; // the latest list, as encoded
};

void written_extensions_deinit(struct written_extensions *written);
bool extensions_only_grew(const struct written_extensions *written, const struct profile *profile);
// `positions` has each sample's place among the file's, counted from 1, or 0 when it is not there.
void extensions_write(struct written_extensions *written, const struct profile *profile,
                      const uint32_t *positions, buffer *out);
// Adds each label as a Label message with the given field number.
void pprof_add_labels(const struct profile *profile, uint32_t label_set, unsigned field,
                      buffer *out);
