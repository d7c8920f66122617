// Keeps two writers from one file. A claim leaves nothing on the disk, and the system drops it when
// its holder dies. Where the file system has no locks, every claim is granted.
#pragma once

#include "base/error.h"

struct claim;

// The file need not exist, and may be replaced while the claim lasts. NULL when another holds it.
// A forked child shares the claim until it execs.
struct claim *claim_take(const char *path);
// Extends the claim to the file that has just replaced the claimed one, given open for writing.
// That part lasts until `fd` is closed.
void claim_follow(struct claim *claim, int fd);
void claim_release(struct claim *claim); // takes NULL too

// For a holder in another process, which has opened the folder of `path` and lent the descriptor.
// The claim lasts until it closes that.
bool claim_take_for(int folder_fd, const char *path);

// Says that `path` is claimed. `option` is how the user names another file. Returns false.
static inline bool claim_refused(const char *path, const char *option, struct error *error)
{
    return error_set(error,
                     "%s is in use by another recording; wait for that to end, or choose another "
                     "file with %s",
                     path, option);
}
