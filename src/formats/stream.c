#include "formats/stream.h"

#include "os/file.h"
#include "os/large_table.h"

#include <errno.h>

enum {
    FIRST_STEP = 4 << 10, // so that a look at a file's start is cheap
    LARGEST_STEP = 256 << 10
};

struct stream stream_over(struct bytes bytes, struct error *failure)
{
    return (struct stream){ .view = bytes, .ended = true, .failure = failure };
}

static bool produce_from_file(struct stream *stream, size_t room)
{
    ssize_t got = read(stream->fd, stream->held.items + stream->held.len, (unsigned)room);
    if (got < 0)
        return errno == EINTR || error_set(stream->failure, "%s", strerror(errno));
    stream->held.len += (size_t)got;
    return got > 0;
}

struct stream stream_from_file(int fd, struct error *failure)
{
    return (struct stream){ .failure = failure, .produce = produce_from_file, .fd = fd };
}

void stream_deinit(struct stream *stream)
{
    if (stream->release)
        stream->release(stream->state);
    vec_free(&stream->held);
}

static void move_view_to_start(struct stream *stream)
{
    if (stream->view.size && stream->view.data != stream->held.items)
        memmove(stream->held.items, stream->view.data, stream->view.size);
    stream->held.len = stream->view.size;
}

struct bytes stream_peek(struct stream *stream, size_t wanted)
{
    if (stream->view.size >= wanted || stream->ended)
        return stream->view;
    move_view_to_start(stream);
    while (stream->held.len < wanted && !stream->ended) {
        stream->step = stream->step ? MIN(2 * stream->step, LARGEST_STEP) : FIRST_STEP;
        vec_reserve(&stream->held, stream->held.len + stream->step);
        stream->ended = !stream->produce(stream, stream->step);
    }
    return stream->view = buffer_bytes(&stream->held);
}

bool stream_skip(struct stream *stream, uint64_t size)
{
    while (size && stream_peek(stream, 1).size) {
        size_t part = (size_t)MIN(size, stream->view.size);
        stream->view = (struct bytes){ stream->view.data + part, stream->view.size - part };
        size -= part;
    }
    return !size;
}

bool stream_peek_all(struct stream *stream, size_t limit, struct error *error)
{
    struct file_info info;
    bool has_size = stream->produce == produce_from_file && file_get_info_fd(stream->fd, &info);
    if (has_size && info.size <= limit && !stream->ended) {
        move_view_to_start(stream);
        table_reserve(&stream->held, info.size + LARGEST_STEP);
        table_fault_ahead(stream->held.items + info.size / 2, info.size / 2);
        stream->view = buffer_bytes(&stream->held);
    }
    if ((has_size && info.size > limit) || stream_peek(stream, limit + 1).size > limit)
        return error_set(error, "it is larger than the limit of %zu MiB; split it, or record less",
                         limit >> 20);
    return !stream_failed(stream);
}
