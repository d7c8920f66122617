// gzip streams of one or more members.
#pragma once

#include "formats/stream.h"

bool gzip_detect(struct bytes data);

// Appends the content of every whole member to `out`. When a later member is cut off or damaged,
// this succeeds with the ones before it, and sets `*unread` to the count of bytes left over.
bool gzip_inflate(struct bytes data, size_t limit, buffer *out, size_t *unread,
                  struct error *error);

// The content of `packed`, which must outlive the result. Any damage is a failure.
struct stream gzip_stream(struct stream *packed);

enum gzip_level {
    GZIP_FAST = 1,
    GZIP_COMPACT = 6,
    GZIP_TIGHT = 8
};

// Writes one member to `out`, which must outlive it.
struct gzip_writer *gzip_begin(buffer *out, enum gzip_level level);
// The same, for content that is known to be long: it is packed as it comes.
struct gzip_writer *gzip_begin_long(buffer *out, enum gzip_level level);
void gzip_add(struct gzip_writer *writer, struct bytes data);
// Frees the writer.
void gzip_end(struct gzip_writer *writer);

// The last bytes of a long member, which are not empty, can be packed meanwhile by another thread.
buffer gzip_pack_ending(struct bytes ending, enum gzip_level level);
// gzip_add and gzip_end. `packed` is what gzip_pack_ending gave, or is empty.
void gzip_end_with(struct gzip_writer *writer, struct bytes ending, struct bytes packed);
