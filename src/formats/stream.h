// Bytes that arrive in pieces, so that a reader holds only those that it is working on. Streams
// stack: a file, the gzip data in it, the UTF-16 text in that.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct stream {
    struct bytes view; // has arrived, and is not consumed yet
    bool ended;        // nothing more will arrive
    // The streams of a stack share it, and start it empty. One that fails fills it, and ends.
    struct error *failure;

    // Appends up to `room` bytes to `held`. False at the end.
    bool (*produce)(struct stream *stream, size_t room);
    void (*release)(void *state);
    void *state;
    struct stream *below;
    int fd;
    buffer held;
    size_t step;
};

struct stream stream_over(struct bytes bytes, struct error *failure);
// The descriptor stays the caller's.
struct stream stream_from_file(int fd, struct error *failure);
void stream_deinit(struct stream *stream);
#define AUTO_STREAM CLEANUP(stream_deinit)

// The view, once it has `wanted` bytes or the stream has ended. Earlier views become invalid.
struct bytes stream_peek(struct stream *stream, size_t wanted);
// False when the stream ends first.
bool stream_skip(struct stream *stream, uint64_t size);
// Makes the view all that is left, unless that is more than `limit` bytes.
bool stream_peek_all(struct stream *stream, size_t limit, struct error *error);

static inline bool stream_failed(const struct stream *stream)
{
    return stream->failure->message[0];
}
