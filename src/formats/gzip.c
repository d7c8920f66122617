#include "formats/gzip.h"

#include "os/large_table.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = 15 + 16,
    STEP = 1 << 20,            // zlib counts in 32 bits, so it is fed in steps
    SURELY_HARMLESS = 64 << 20 // past this, a stream that heads for the limit is measured first
};

// libdeflate is some three times as fast as zlib, but takes its input in one piece. So a member is
// held until its end, and only one that outgrows this is streamed through zlib.
enum {
    MOST_HELD = 48 << 20
};

struct gzip_writer {
    enum gzip_level level;
    buffer held;
    bool is_streaming;
    z_stream stream;
    buffer *out;
};

static void *allocate(void *unused __attribute__((unused)), unsigned count, unsigned size)
{
    return xmalloc((size_t)count * size);
}

static void release(void *unused __attribute__((unused)), void *block)
{
    free(block);
}

bool gzip_detect(struct bytes data)
{
    return data.size >= 2 && data.data[0] == 0x1f && data.data[1] == 0x8b;
}

static size_t bytes_left(const z_stream *stream, struct bytes data)
{
    return (size_t)(data.data + data.size - stream->next_in);
}

static int inflate_step(z_stream *stream, struct bytes data, buffer *out)
{
    vec_reserve(out, out->len + STEP / 16);
    stream->avail_in = (unsigned)MIN(bytes_left(stream, data), STEP);
    stream->next_out = out->items + out->len;
    stream->avail_out = (unsigned)MIN(out->cap - out->len, STEP);
    int status = inflate(stream, Z_NO_FLUSH);
    out->len = (size_t)(stream->next_out - out->items);
    return status;
}

// Whether the rest of the stream holds more than `room` bytes. It keeps none of them.
static bool overflows(z_stream *from, struct bytes data, size_t room)
{
    z_stream stream;
    inflateCopy(&stream, from);
    AUTO_VEC buffer scratch = { 0 };
    vec_reserve(&scratch, STEP);
    size_t size = 0;
    for (int status = Z_OK; status == Z_OK && size <= room; size += scratch.len) {
        scratch.len = 0;
        status = inflate_step(&stream, data, &scratch);
        if (status == Z_STREAM_END)
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    return size > room;
}

static bool refuse(const z_stream *stream, int status, size_t consumed, struct error *error)
{
    if (status == Z_BUF_ERROR)
        return error_set(error, "the gzip data is cut off at byte %zu; copy the file again",
                         consumed);
    return error_set(error, "the gzip data is damaged before byte %zu (%s); copy the file again",
                     consumed, stream->msg ? stream->msg : "unreadable");
}

// A member ends with its size, which may be false, and tells nothing of the members before it.
static size_t stated_size(struct bytes data)
{
    uint32_t last = 0;
    if (data.size >= sizeof last)
        memcpy(&last, data.data + data.size - sizeof last, sizeof last);
    return last;
}

static size_t likely_size(struct bytes data)
{
    enum {
        USUAL_RATIO = 8,
        HIGH_RATIO = 32
    };
    return MIN(stated_size(data), MAX(SURELY_HARMLESS, HIGH_RATIO * data.size)) +
           MIN(USUAL_RATIO * data.size, SURELY_HARMLESS);
}

// Inflating keeps only one core busy, so another readies the memory that is sure to be used. What
// is left over of the room goes back to the heap, and is the next to be taken from it.
static void fault_ahead(struct bytes data, uint8_t *out, size_t room)
{
    enum {
        SMALLEST_FILE = 1 << 20,
        LOW_RATIO = 4,
        LEFT_OVER = 8 << 20
    };
    if (data.size >= SMALLEST_FILE)
        table_fault_ahead(out,
                          MIN(MIN(stated_size(data), LOW_RATIO * data.size) + LEFT_OVER, room));
}

// libdeflate is some three times as fast as zlib, but needs its room beforehand and cannot say what
// is damaged. Returns how many bytes it took: the members before the first that gave it trouble.
static size_t inflate_sound_members(struct bytes data, size_t room, buffer *out)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    size_t taken = 0, end = out->len + room;
    table_reserve(out, end);
    fault_ahead(data, out->items + out->len, room);
    for (size_t packed, size;
         inflater && taken < data.size &&
         libdeflate_gzip_decompress_ex(inflater, data.data + taken, data.size - taken,
                                       out->items + out->len, end - out->len, &packed,
                                       &size) == LIBDEFLATE_SUCCESS;
         taken += packed)
        out->len += size;
    libdeflate_free_decompressor(inflater);
    out->items = xrealloc(out->items, out->cap = out->len, 1);
    return taken;
}

bool gzip_inflate(struct bytes data, size_t limit, buffer *out, size_t *unread, struct error *error)
{
    size_t start = out->len;
    size_t taken = inflate_sound_members(data, MIN(likely_size(data), limit), out);
    size_t whole = out->len;
    CLEANUP(inflateEnd)
    z_stream stream = { .next_in = data.data + taken, .zalloc = allocate, .zfree = release };
    inflateInit2(&stream, GZIP_WINDOW_BITS);
    bool measured = false;
    int status = Z_OK;
    for (*unread = data.size - taken; *unread && status == Z_OK;) {
        status = inflate_step(&stream, data, out);
        size_t size = out->len - start, consumed = data.size - bytes_left(&stream, data);
        if (status == Z_STREAM_END) {
            whole = out->len;
            *unread = bytes_left(&stream, data);
            status = inflateReset(&stream);
        }
        bool suspect = !measured && size > SURELY_HARMLESS && size / consumed >= limit / data.size;
        if (size > limit || (suspect && overflows(&stream, data, limit - size)))
            return error_set(error, "it unpacks to more than the limit of %zu MiB", limit >> 20);
        measured |= suspect;
    }
    out->len = whole;
    if (*unread < data.size)
        return true;
    return refuse(&stream, status, data.size - bytes_left(&stream, data), error);
}

struct unpacker {
    z_stream zlib;
    size_t consumed;
};

static bool produce_unpacked(struct stream *stream, size_t room)
{
    struct unpacker *unpacker = stream->state;
    z_stream *zlib = &unpacker->zlib;
    struct bytes packed = stream_peek(stream->below, 1);
    zlib->next_in = packed.data;
    zlib->avail_in = (unsigned)MIN(packed.size, STEP);
    zlib->next_out = stream->held.items + stream->held.len;
    zlib->avail_out = (unsigned)room;
    int status = inflate(zlib, Z_NO_FLUSH);
    stream->held.len += room - zlib->avail_out;
    size_t taken = MIN(packed.size, STEP) - zlib->avail_in;
    stream_skip(stream->below, taken);
    unpacker->consumed += taken;
    if (status == Z_STREAM_END) {
        // Tapes and some archivers pad a file with zeros.
        while ((packed = stream_peek(stream->below, 1)).size && !packed.data[0])
            stream_skip(stream->below, 1);
        return packed.size && inflateReset(zlib) == Z_OK;
    }
    return status == Z_OK ||
           (!stream_failed(stream) && refuse(zlib, status, unpacker->consumed, stream->failure));
}

static void release_unpacker(void *state)
{
    inflateEnd(&((struct unpacker *)state)->zlib);
    free(state);
}

struct stream gzip_stream(struct stream *packed)
{
    struct unpacker *unpacker = xmalloc(sizeof *unpacker);
    *unpacker = (struct unpacker){ .zlib = { .zalloc = allocate, .zfree = release } };
    inflateInit2(&unpacker->zlib, GZIP_WINDOW_BITS);
    return (struct stream){ .failure = packed->failure,
                            .produce = produce_unpacked,
                            .release = release_unpacker,
                            .state = unpacker,
                            .below = packed };
}

struct gzip_writer *gzip_begin(buffer *out, enum gzip_level level)
{
    struct gzip_writer *writer = xmalloc(sizeof *writer);
    *writer = (struct gzip_writer){ .level = level, .out = out };
    return writer;
}

static int deflate_step(struct gzip_writer *writer, int flush)
{
    buffer *out = writer->out;
    vec_reserve(out, out->len + STEP / 16);
    writer->stream.next_out = out->items + out->len;
    writer->stream.avail_out = (unsigned)MIN(out->cap - out->len, STEP);
    int status = deflate(&writer->stream, flush);
    out->len = (size_t)(writer->stream.next_out - out->items);
    return status;
}

static void add_to_stream(struct gzip_writer *writer, struct bytes data)
{
    if (!data.size)
        return;
    for (writer->stream.next_in = data.data; bytes_left(&writer->stream, data);) {
        writer->stream.avail_in = (unsigned)MIN(bytes_left(&writer->stream, data), STEP);
        deflate_step(writer, Z_NO_FLUSH);
    }
}

static void start_streaming(struct gzip_writer *writer)
{
    enum {
        MEMORY_LEVEL = 8
    };
    writer->is_streaming = true;
    writer->stream = (z_stream){ .zalloc = allocate, .zfree = release };
    deflateInit2(&writer->stream, (int)writer->level, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    static gz_header header = { .os = 3 }; // Unix, so that the bytes are the same on every system
    deflateSetHeader(&writer->stream, &header);
    add_to_stream(writer, buffer_bytes(&writer->held));
    vec_free(&writer->held);
}

struct gzip_writer *gzip_begin_long(buffer *out, enum gzip_level level)
{
    struct gzip_writer *writer = gzip_begin(out, level);
    start_streaming(writer);
    return writer;
}

void gzip_add(struct gzip_writer *writer, struct bytes data)
{
    if (!writer->is_streaming && writer->held.len + data.size > MOST_HELD)
        start_streaming(writer);
    if (writer->is_streaming)
        add_to_stream(writer, data);
    else
        buffer_add(&writer->held, data.data, data.size);
}

static void compress_held(struct gzip_writer *writer)
{
    buffer *held = &writer->held, *out = writer->out;
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor((int)writer->level);
    if (!compressor)
        return start_streaming(writer);
    size_t room = libdeflate_gzip_compress_bound(compressor, held->len);
    vec_reserve(out, out->len + room);
    out->len += libdeflate_gzip_compress(compressor, buffer_text(held), held->len,
                                         out->items + out->len, room);
    libdeflate_free_compressor(compressor);
    vec_free(held);
}

void gzip_end(struct gzip_writer *writer)
{
    if (!writer->is_streaming)
        compress_held(writer);
    if (writer->is_streaming) {
        while (deflate_step(writer, Z_FINISH) == Z_OK)
            continue;
        deflateEnd(&writer->stream);
    }
    free(writer);
}

buffer gzip_pack_ending(struct bytes ending, enum gzip_level level)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor((int)level);
    buffer packed = { 0 };
    if (!compressor)
        return packed;
    vec_reserve(&packed, libdeflate_deflate_compress_bound(compressor, ending.size));
    packed.len =
        libdeflate_deflate_compress(compressor, ending.data, ending.size, packed.items, packed.cap);
    libdeflate_free_compressor(compressor);
    return packed;
}

// A flush ends zlib's blocks at a whole byte, where blocks that refer to nothing before can follow.
void gzip_end_with(struct gzip_writer *writer, struct bytes ending, struct bytes packed)
{
    if (!packed.size || !writer->is_streaming) {
        gzip_add(writer, ending);
        return gzip_end(writer);
    }
    z_stream *stream = &writer->stream;
    while (deflate_step(writer, Z_SYNC_FLUSH) == Z_OK && !stream->avail_out)
        continue;
    uint32_t trailer[] = { libdeflate_crc32((uint32_t)stream->adler, ending.data, ending.size),
                           (uint32_t)(stream->total_in + ending.size) };
    buffer_add(writer->out, packed.data, packed.size);
    buffer_add(writer->out, trailer, sizeof trailer);
    deflateEnd(stream);
    free(writer);
}
