#include "os/replace_file.h"

#include "base/text.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

bool path_is_stream(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

char *replace_file_target(const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        return real;
    // A link to a file that is yet to be made. A loop of links fails with another error.
    struct stat status;
    char link[PATH_MAX];
    ssize_t length =
        stat(path, &status) != 0 && errno == ENOENT ? readlink(path, link, sizeof link) : -1;
    if (length <= 0)
        return xstrdup(path);
    int folder_length = link[0] == '/' ? 0 : (int)(path_basename(path) - path);
    AUTO_FREE char *next = xasprintf("%.*s%.*s", folder_length, path, (int)length, link);
    return replace_file_target(next);
}

// A hidden, unique name in the target's folder, which may be shared between hosts.
static char *temporary_name(const char *target)
{
    uint32_t unique = (uint32_t)getpid();
    (void)!getrandom(&unique, sizeof unique, GRND_NONBLOCK);
    return xasprintf("%.*s.auger-%08x", (int)(path_basename(target) - target), target, unique);
}

static void remove_keeping_errno(const char *path)
{
    int saved = errno;
    unlink(path);
    errno = saved;
}

bool replace_file_check(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        errno = EISDIR;
        if (S_ISDIR(status.st_mode) || access(path, W_OK) != 0)
            return false;
        if (!S_ISREG(status.st_mode))
            return true;
    } else if (errno != ENOENT || !*path) {
        return false;
    }
    AUTO_FREE char *target = replace_file_target(path);
    AUTO_FREE char *temporary = temporary_name(target);
    AUTO_CLOSE int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd >= 0 && unlink(temporary) == 0;
}

static int write_or_close(int fd, struct bytes content)
{
    if (fd < 0 || file_write_fd(fd, content.data, content.size))
        return fd;
    close_pointee(&fd);
    return -1;
}

// The file gets its name only once it is written, so a kill leaves no fragment.
static int write_unnamed(const char *temporary, struct bytes content)
{
    AUTO_FREE char *folder =
        xasprintf("%.*s.", (int)(path_basename(temporary) - temporary), temporary);
    int fd = write_or_close(open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666), content);
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    if (fd < 0 || linkat(AT_FDCWD, link, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) == 0)
        return fd;
    close_pointee(&fd);
    return -1;
}

int replace_file(const char *path, struct bytes content)
{
    if (path_is_stream(path))
        return write_or_close(open(path, O_WRONLY | O_CLOEXEC), content);
    AUTO_FREE char *target = replace_file_target(path);
    AUTO_FREE char *temporary = temporary_name(target);
    int fd = write_unnamed(temporary, content);
    if (fd < 0)
        fd =
            write_or_close(open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), content);
    struct stat old;
    if (fd >= 0 && stat(target, &old) == 0)
        fchmod(fd, old.st_mode & 0777);
    if (fd >= 0 && rename(temporary, target) == 0)
        return fd;
    remove_keeping_errno(temporary);
    close_pointee(&fd);
    return -1;
}
