// Tells a file's format by its start. pprof and the dumps, whose tables come last, and JSON are
// then read whole. All others are streamed, so that memory follows their distinct stacks.
#include "formats/read.h"

#include "base/text.h"
#include "formats/gzip.h"
#include "formats/lines.h"
#include "formats/pprof_read.h"
#include "formats/readers.h"
#include "formats/unread_formats.h"
#include "os/file.h"

#include <errno.h>
#include <jansson.h>

enum {
    BINARY_START = 4 << 10,
    PACKED_START = 128 << 10, // room for a gzip header's extra field too
    TEXT_START = 256 << 10,
    JSON_MAX_SIZE = 256 << 20 // its tree takes over ten times that
};

struct reading {
    const char *name;
    const struct stack_unwinder *unwinder;
    struct profile *profile;
    struct error *error;
};

static bool refuse_unknown(struct bytes start, struct error *error)
{
    const char *advice = unread_format_advice(start);
    return error_set(error, "%s",
                     advice ? advice
                            : "not a profile in a known format: Auger reads pprof, perf.data, "
                              "`perf script`, Julia's Profile.print, callgrind, speedscope, "
                              ".cpuprofile, VTune's CSV, jemalloc, gperftools and folded stacks");
}

static bool json_detect(struct bytes text)
{
    char start[3] = "";
    for (size_t i = 0, count = 0; i < text.size && count < 2; i++)
        if (!text.data[i] || !strchr(" \t\r\n", text.data[i]))
            start[count++] = (char)text.data[i];
    return text_equal(start, "{\"") || text_equal(start, "[{");
}

static bool json_read(struct stream *input, const char *name, struct profile *profile,
                      struct error *error)
{
    if (!stream_peek_all(input, JSON_MAX_SIZE, error))
        return unread_format_advice(input->view) && refuse_unknown(input->view, error);
    json_error_t fault;
    json_t *root =
        json_loadb((const char *)input->view.data, input->view.size, JSON_ALLOW_NUL, &fault);
    if (!root && unread_format_advice(input->view)) // Chrome leaves a trace's array open
        return refuse_unknown(input->view, error);
    if (!root)
        return error_set(error,
                         "line %d, column %d: the JSON is damaged or cut off (%s); save it again",
                         fault.line, fault.column, fault.text);
    bool ok = speedscope_detect(root)   ? speedscope_read(root, name, profile, error)
              : cpuprofile_detect(root) ? cpuprofile_read(root, name, profile, error)
                                        : refuse_unknown(input->view, error);
    json_decref(root);
    return ok;
}

static bool whole_heap_dump_read(struct stream *input, const char *name, struct profile *profile,
                                 struct error *error)
{
    return stream_peek_all(input, FORMAT_MAX_SIZE, error) &&
           heap_dump_read(input->view, name, profile, error);
}

// Those with the surest marks come first.
static const struct {
    bool (*detect)(struct bytes text);
    stream_reader *read;
} text_formats[] = {
    { json_detect, json_read },           { heap_dump_detect, whole_heap_dump_read },
    { callgrind_detect, callgrind_read }, { julia_text_detect, julia_text_read },
    { vtune_detect, vtune_read },         { perf_script_detect, perf_script_read },
    { folded_detect, folded_read },
};

static bool read_text(struct stream *input, const struct reading *reading)
{
    stream_peek(input, TEXT_START);
    skip_byte_order_mark(&input->view);
    if (!input->view.size)
        return error_set(reading->error, "the file is empty");
    // JSON may be one line of any length.
    struct bytes start = json_detect(input->view) ? input->view : lines_peek(input);
    for (size_t i = 0; i < ARRAY_LEN(text_formats); i++)
        if (text_formats[i].detect(start))
            return text_formats[i].read(input, reading->name, reading->profile, reading->error);
    return refuse_unknown(input->view, reading->error);
}

// A few letters can pass for protobuf, but a real message has small numbers among its bytes.
static bool has_control_bytes(struct bytes data)
{
    for (size_t i = 0; i < MIN(data.size, BINARY_START); i++)
        if (data.data[i] < '\t' || (data.data[i] > '\r' && data.data[i] < '\033'))
            return true;
    return false;
}

static bool read_streamed(struct stream *input, const struct reading *reading)
{
    struct bytes start = stream_peek(input, BINARY_START);
    if (perf_data_detect(start))
        return perf_data_read(input, reading->unwinder, reading->name, reading->profile,
                              reading->error);
    if (start.size && memchr(start.data, 0, MIN(start.size, BINARY_START)) && !is_utf16(start))
        return refuse_unknown(start, reading->error);
    if (!is_utf16(start))
        return read_text(input, reading);
    AUTO_STREAM struct stream converted = utf16_stream(input);
    return read_text(&converted, reading);
}

static bool is_read_whole(struct stream *input)
{
    struct bytes start = stream_peek(input, BINARY_START);
    return gperftools_cpu_detect(start) ||
           (!perf_data_detect(start) && !is_utf16(start) && pprof_may_start(start) &&
            has_control_bytes(start) && (pprof_detect(start) || !unread_format_advice(start)));
}

static bool read_whole(struct bytes data, struct error *failure, const struct reading *reading)
{
    if (gperftools_cpu_detect(data))
        return gperftools_cpu_read(data, reading->name, reading->profile, reading->error);
    if (pprof_detect(data))
        return pprof_read(data, reading->profile, reading->error);
    struct stream input = stream_over(data, failure);
    return read_streamed(&input, reading);
}

static const struct finding_kind CUT_OFF = {
    "cut-off-checkpoint", SEVERITY_WARNING,
    "{subject} is cut off: its last {0} bytes are no whole checkpoint. All earlier checkpoints "
    "were read."
};

static bool packed_is_read_whole(struct stream *input)
{
    struct error ignored = { "" };
    struct stream start = stream_over(stream_peek(input, PACKED_START), &ignored);
    AUTO_STREAM struct stream unpacked = gzip_stream(&start);
    return is_read_whole(&unpacked);
}

static bool read_packed(struct stream *input, const struct reading *reading)
{
    if (!packed_is_read_whole(input)) {
        AUTO_STREAM struct stream unpacked = gzip_stream(input);
        return read_streamed(&unpacked, reading);
    }
    AUTO_VEC buffer unpacked = { 0 };
    size_t unread = 0;
    if (!stream_peek_all(input, FORMAT_MAX_SIZE, reading->error) ||
        !gzip_inflate(input->view, FORMAT_MAX_SIZE, &unpacked, &unread, reading->error))
        return false;
    input->view = (struct bytes){ 0 };
    vec_free(&input->held);
    if (!read_whole(buffer_bytes(&unpacked), input->failure, reading))
        return false;
    // Only afterwards, since the file's own findings replace any earlier ones.
    if (unread)
        profile_add_finding(reading->profile, (struct finding){ &CUT_OFF, reading->name,
                                                                .amounts = { (int64_t)unread } });
    return true;
}

static bool read_content(struct stream *input, const struct reading *reading)
{
    if (gzip_detect(stream_peek(input, BINARY_START)))
        return read_packed(input, reading);
    if (!is_read_whole(input))
        return read_streamed(input, reading);
    return stream_peek_all(input, FORMAT_MAX_SIZE, reading->error) &&
           read_whole(input->view, input->failure, reading);
}

static struct profile *read_profile(struct stream *input, const char *name,
                                    struct read_options options, struct error *error)
{
    struct profile *profile = profile_create();
    profile->is_only_merged = options.is_only_merged;
    if (read_content(input, &(struct reading){ name, options.unwinder, profile, error }) &&
        !stream_failed(input))
        return profile;
    // To a reader, a stream that failed has merely ended.
    if (stream_failed(input))
        *error = *input->failure;
    error_add_context(error, "%s", name);
    profile_destroy(profile);
    return NULL;
}

struct profile *format_read(struct bytes content, const char *name, struct error *error)
{
    struct error failure = { "" };
    struct stream input = stream_over(content, &failure);
    return read_profile(&input, name, (struct read_options){ 0 }, error);
}

const char *format_input_name(const char *path)
{
    return text_equal(path, "-") ? "standard input" : path;
}

struct profile *format_read_file_with(const char *path, struct read_options options,
                                      struct error *error)
{
    const char *name = format_input_name(path);
    AUTO_CLOSE int fd = file_open_input(path);
    if (fd < 0) {
        error_format(error, "%s: %s", name, strerror(errno));
        return NULL;
    }
    struct error failure = { "" };
    AUTO_STREAM struct stream input = stream_from_file(fd, &failure);
    memory_blame(name);
    struct profile *profile = read_profile(&input, name, options, error);
    memory_blame(NULL);
    return profile;
}

struct profile *format_read_file(const char *path, struct error *error)
{
    return format_read_file_with(path, (struct read_options){ 0 }, error);
}
