#include "os/file.h"

#include "base/text.h"
#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

void close_pointee(const int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

int file_open_input(const char *path)
{
    return text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : open(path, O_RDONLY | O_CLOEXEC);
}

// A file's time can be set to any year, so this may wrap around.
static int64_t ns_from_timespec(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec);
}

static struct file_info info_from(const struct stat *status)
{
    return (struct file_info){
        .is_regular = S_ISREG(status->st_mode),
        .is_folder = S_ISDIR(status->st_mode),
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_ns = ns_from_timespec(status->st_mtim),
        .changed_ns = ns_from_timespec(status->st_ctim),
    };
}

bool file_get_info(const char *path, struct file_info *info)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *info = info_from(&status);
    return true;
}

bool file_get_info_fd(int fd, struct file_info *info)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    *info = info_from(&status);
    return true;
}

bool file_read_fd(int fd, size_t limit, buffer *out)
{
    for (size_t start = out->len;;) {
        vec_reserve(out, out->len + 4096);
        ssize_t got = read(fd, out->items + out->len, out->cap - out->len);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return false;
        if (got > 0)
            out->len += (size_t)got;
        if (out->len - start > limit) {
            errno = EFBIG;
            return false;
        }
    }
}

bool file_read(const char *path, size_t limit, buffer *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && file_read_fd(fd, limit, out);
}

bool file_write_fd(int fd, const void *data, size_t size)
{
    for (const uint8_t *at = data; size;) {
        ssize_t wrote = write(fd, at, size);
        if (wrote < 0 && errno != EINTR)
            return false;
        if (wrote > 0) {
            at += wrote;
            size -= (size_t)wrote;
        }
    }
    return true;
}

char *file_find_program(const char *name)
{
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? xstrdup(name) : NULL;
    AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
        struct stat status;
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
        free(path);
    }
    return NULL;
}
