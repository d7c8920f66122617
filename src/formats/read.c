#include "formats/read.h"

#include "base/text.h"
#include "formats/gzip.h"
#include "formats/lines.h"
#include "formats/pprof_read.h"
#include "formats/readers.h"
#include "os/file.h"

#include <errno.h>

enum {
    DETECTED_SIZE = 32 << 20 // room for the first line of the deepest folded stack
};

static bool refuse_unknown(struct bytes data, struct error *error)
{
    static const struct {
        const char *start, *advice;
    } known[] = {
        { "PERFILE2", "this is perf's own recording; use `perf script -i FILE | auger top -`" },
        { "\177ELF",
          "this is a program, not a profile; Auger finds programs by itself, or takes --binary" },
        { "\x28\xb5\x2f\xfd", "it is packed with zstd; unpack it first" },
        { "\3757zXZ", "it is packed with xz; unpack it first" },
        { "BZh", "it is packed with bzip2; unpack it first" },
        { "PK\3\4", "it is a zip archive; unpack it first" },
    };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (bytes_start_with(data, known[i].start))
            return error_set(error, "%s", known[i].advice);
    // ASCII in UTF-16 has a NUL in every other byte.
    const uint8_t *at = data.data;
    if (data.size >= 4 && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] != !at[1])
        return error_set(error, "it may be UTF-16 with no byte order mark; convert it with iconv");
    return error_set(
        error, "not a profile in a known format: its start is not that of pprof, a jemalloc or "
               "gperftools profile, folded stacks or `perf script` text");
}

// A few letters can pass for protobuf, but a real message has small numbers among its bytes.
static bool has_control_bytes(struct bytes data)
{
    for (size_t i = 0; i < MIN(data.size, DETECTED_SIZE); i++)
        if (data.data[i] < '\t' || (data.data[i] > '\r' && data.data[i] < '\033'))
            return true;
    return false;
}

static bool read_unpacked(struct bytes data, const char *name, struct profile *profile,
                          struct error *error)
{
    if (!data.size)
        return error_set(error, "the file is empty");
    if (gperftools_cpu_detect(data))
        return gperftools_cpu_read(data, name, profile, error);
    if (pprof_detect(data) && has_control_bytes(data))
        return pprof_read(data, profile, error);
    AUTO_VEC buffer converted = { 0 };
    struct bytes text = data;
    if (!text_as_utf8(&text, &converted, error))
        return false;
    struct bytes start = { text.data, MIN(text.size, DETECTED_SIZE) };
    if (heap_dump_detect(start))
        return heap_dump_read(text, name, profile, error);
    if (perf_script_detect(start))
        return perf_script_read(text, name, profile, error);
    if (folded_detect(start))
        return folded_read(text, name, profile, error);
    return refuse_unknown(data, error);
}

static const struct finding_kind CUT_OFF = {
    "cut-off-checkpoint", SEVERITY_WARNING,
    "{subject} is cut off: its last {0} bytes are no whole checkpoint. All earlier checkpoints "
    "were read."
};

static bool read_content(struct bytes content, const char *name, struct profile *profile,
                         struct error *error)
{
    if (!gzip_detect(content))
        return read_unpacked(content, name, profile, error);
    AUTO_VEC buffer unpacked = { 0 };
    size_t unread = 0;
    if (!gzip_inflate(content, FORMAT_MAX_SIZE, &unpacked, &unread, error))
        return false;
    // Only afterwards, since the file's own findings replace any earlier ones.
    if (!read_unpacked(buffer_bytes(&unpacked), name, profile, error))
        return false;
    if (unread)
        profile_add_finding(profile,
                            (struct finding){ &CUT_OFF, name, .amounts = { (int64_t)unread } });
    return true;
}

struct profile *format_read(struct bytes content, const char *name, struct error *error)
{
    struct profile *profile = profile_create();
    if (read_content(content, name, profile, error))
        return profile;
    error_add_context(error, "%s", name);
    profile_destroy(profile);
    return NULL;
}

static bool read_whole(const char *path, buffer *content)
{
    AUTO_CLOSE int fd = file_open_input(path);
    struct file_info info;
    if (fd < 0 || !file_get_info_fd(fd, &info))
        return false;
    if (info.size > FORMAT_MAX_SIZE) {
        errno = EFBIG;
        return false;
    }
    return file_read_fd(fd, FORMAT_MAX_SIZE, content);
}

const char *format_input_name(const char *path)
{
    return text_equal(path, "-") ? "standard input" : path;
}

struct profile *format_read_file(const char *path, struct error *error)
{
    AUTO_VEC buffer content = { 0 };
    const char *name = format_input_name(path);
    struct profile *profile = NULL;
    memory_blame(name);
    if (read_whole(path, &content))
        profile = format_read(buffer_bytes(&content), name, error);
    else if (errno == EFBIG)
        error_format(error, "%s: it is larger than the limit of %zu MiB; split it, or record less",
                     name, FORMAT_MAX_SIZE >> 20);
    else
        error_format(error, "%s: %s", name, strerror(errno));
    memory_blame(NULL);
    return profile;
}
