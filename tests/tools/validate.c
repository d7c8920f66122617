// validate FILE...: checks the model's invariants in each file that Auger wrote, and passes over
// all others. Exits with 1 if one is unreadable or invalid, and prints why.
#include "profile/validate.h"
#include "base/text.h"
#include "formats/gzip.h"
#include "formats/pprof_fields.h"
#include "formats/protobuf.h"
#include "formats/read.h"
#include "os/file.h"

#include <errno.h>
#include <stdio.h>

// Auger writes the format version first.
static bool is_written_by_auger(struct bytes content, buffer *unpacked)
{
    size_t unread;
    struct error unused;
    if (!gzip_detect(content) ||
        !gzip_inflate(content, FORMAT_MAX_SIZE, unpacked, &unread, &unused))
        return false;
    struct cursor file = cursor_over(buffer_bytes(unpacked));
    struct pb_field first;
    return pb_next(&file, &first) && first.number == PPROF_VERSION;
}

static bool strings_are_utf8(struct bytes message)
{
    struct cursor file = cursor_over(message);
    for (struct pb_field field; pb_next(&file, &field);)
        if (field.number == PPROF_STRING &&
            !text_is_utf8((struct bytes){ field.body.at, field.body.left }))
            return false;
    return true;
}

static bool validate_file(const char *path, struct error *error)
{
    AUTO_VEC buffer content = { 0 }, unpacked = { 0 };
    if (!file_read(path, FORMAT_MAX_SIZE, &content))
        return error_set(error, "%s: %s", path, strerror(errno));
    if (!is_written_by_auger(buffer_bytes(&content), &unpacked))
        return true;
    if (!strings_are_utf8(buffer_bytes(&unpacked)))
        return error_set(error, "%s: a string is not UTF-8", path);
    AUTO_PROFILE struct profile *profile = format_read(buffer_bytes(&content), path, error);
    if (!profile)
        return false;
    if (profile_validate(profile, error))
        return true;
    error_add_context(error, "%s: invalid", path);
    return false;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: validate FILE...\n", stderr);
        return 2;
    }
    int status = 0;
    for (int i = 1; i < argc; i++) {
        struct error error;
        if (!validate_file(argv[i], &error)) {
            fprintf(stderr, "%s\n", error.message);
            status = 1;
        }
    }
    return status;
}
