// A claim is two locks of one byte each, which hinder no reading or writing:
//
// - One on the folder, at an offset made from the file's name. It holds before the file exists and
//   across renames, but network file systems keep a folder's locks to one host.
// - One on the file, far past its end. Other hosts see it, and so do hard links.
#include "os/claim.h"

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/mapped_file.h"
#include "os/replace_file.h"

#include <fcntl.h>

#define BYTE_IN_FILE (INT64_C(1) << 62)
#define LONGEST_PAUSE_NS (20 * NS_PER_MS)

enum {
    ATTEMPTS = 8
};

struct claim {
    int folder_fd, file_fd; // either may be -1
};

// These locks belong to the descriptor. A process's own would end when it closed any descriptor of
// the same file.
static void set_lock(int fd, off_t byte, short type)
{
    fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 });
}

// A wider lock is no claim, but that of a backup program or the like.
static bool is_locked_by_another(int fd, off_t byte)
{
    struct flock lock = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_len == 1;
}

// A folder takes only shared locks, so each claimant locks first and then looks for another. Two
// that come at once may see each other; both then step back, for different times.
static bool lock_alone(int fd, off_t byte)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        set_lock(fd, byte, F_RDLCK);
        if (!is_locked_by_another(fd, byte))
            return true;
        set_lock(fd, byte, F_UNLCK);
        uint64_t random = hash_u64((uint64_t)monotonic_ns());
        struct timespec pause = timespec_from_ns((int64_t)(random % LONGEST_PAUSE_NS));
        nanosleep(&pause, NULL);
    }
    return false;
}

static bool lock_both(struct claim *claim, const char *path)
{
    const char *name = path_basename(path);
    if (!lock_alone(claim->folder_fd, (off_t)(hash_bytes(name, strlen(name)) >> 2)))
        return false;
    claim->file_fd = open_regular_file(path);
    return lock_alone(claim->file_fd, BYTE_IN_FILE);
}

struct claim *claim_take(const char *path)
{
    struct claim *claim = xmemdup(&(struct claim){ -1, -1 }, sizeof *claim);
    if (path_is_stream(path))
        return claim;
    AUTO_FREE char *target = replace_file_target(path);
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(path_basename(target) - target), target);
    claim->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock_both(claim, target))
        return claim;
    claim_release(claim);
    return NULL;
}

bool claim_take_for(int folder_fd, const char *path)
{
    struct claim claim = { folder_fd, -1 };
    bool taken = lock_both(&claim, path);
    close_pointee(&claim.file_fd);
    return taken;
}

void claim_follow(struct claim *claim, int fd)
{
    set_lock(fd, BYTE_IN_FILE, F_WRLCK);
    close_pointee(&claim->file_fd);
    claim->file_fd = -1;
}

void claim_release(struct claim *claim)
{
    if (!claim)
        return;
    close_pointee(&claim->file_fd);
    close_pointee(&claim->folder_fd);
    free(claim);
}
