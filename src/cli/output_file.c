#include "cli/output_file.h"

#include "base/text.h"
#include "os/claim.h"
#include "os/console.h"
#include "os/file.h"
#include "os/replace_file.h"

#include <errno.h>

static bool is_stdout(const char *path)
{
    return !path || text_equal(path, "-");
}

static bool cannot_write(const char *path, struct error *error)
{
    return error_set(error, "cannot write %s: %s", is_stdout(path) ? "the output" : path,
                     strerror(errno));
}

// A recording would replace the file again.
static bool is_unclaimed(const char *path, struct error *error)
{
    struct claim *claim = claim_take(path);
    if (!claim)
        return claim_refused(path, "-o", error);
    claim_release(claim);
    return true;
}

bool output_check(const char *path, bool is_binary, struct error *error)
{
    if (!is_stdout(path))
        return replace_file_check(path) ? is_unclaimed(path, error) : cannot_write(path, error);
    return !is_binary || !console_is_terminal(STDOUT_FILENO) ||
           error_set(error, "the output is binary; name a file with -o, or redirect it");
}

bool output_write(const char *path, struct bytes content, struct error *error)
{
    if (is_stdout(path))
        return file_write_fd(STDOUT_FILENO, content.data, content.size) ||
               cannot_write(path, error);
    int fd = replace_file(path, content);
    return (fd >= 0 && close(fd) == 0) || cannot_write(path, error);
}

bool is_same_file(const char *a, const char *b)
{
    struct file_info first, second;
    return file_get_info(a, &first) && file_get_info(b, &second) && first.device == second.device &&
           first.inode == second.inode;
}
