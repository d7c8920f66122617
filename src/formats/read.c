#include "formats/read.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/gzip.h"
#include "formats/pprof_read.h"

#include <errno.h>

static bool read_content(struct bytes content, const char *name, struct profile *profile,
                         struct error *error)
{
    AUTO_VEC buffer unpacked = { 0 };
    size_t unread = 0;
    if (gzip_detect(content)) {
        if (!gzip_inflate(content, FORMAT_MAX_SIZE, &unpacked, &unread, error))
            return false;
        content = buffer_bytes(&unpacked);
    }
    if (unread)
        profile_warn(profile,
                     "%s is cut off: its last %zu bytes are no whole checkpoint. All earlier "
                     "checkpoints were read.",
                     name, unread);
    if (!content.size)
        return error_set(error, "the file is empty");
    if (!pprof_detect(content))
        return error_set(error, "not a profile in a known format");
    return pprof_read(content, profile, error);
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

struct profile *format_read_file(const char *path, struct error *error)
{
    AUTO_VEC buffer content = { 0 };
    bool is_stdin = text_equal(path, "-");
    const char *name = is_stdin ? "standard input" : path;
    if (is_stdin ? file_read_fd(STDIN_FILENO, FORMAT_MAX_SIZE, &content)
                 : file_read(path, FORMAT_MAX_SIZE, &content))
        return format_read(buffer_bytes(&content), name, error);
    error_format(error, "%s: %s", name, strerror(errno));
    return NULL;
}
