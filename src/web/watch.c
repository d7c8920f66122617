#include "web/watch.h"

#include "base/text.h"
#include "os/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

static uint64_t file_signature(const struct stat *status)
{
    uint64_t changed = (uint64_t)status->st_ctim.tv_sec * NS_PER_S + status->st_ctim.tv_nsec;
    return hash_mix(hash_mix(status->st_ino, (uint64_t)status->st_size), changed);
}

static uint64_t folder_signature(const char *path)
{
    uint64_t signature = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            signature += file_signature(&status);
    closedir(folder);
    return signature;
}

// Never 0. It is 1 when a path is a stream, which can be read only once.
static uint64_t current_signature(const struct watch *watch)
{
    uint64_t signature = 0;
    for (size_t i = 0; i < watch->path_count; i++) {
        const char *path = watch->paths[i];
        struct stat status;
        if (text_equal(path, "-"))
            return 1;
        if (stat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            signature = hash_mix(signature, folder_signature(path));
        else if (S_ISREG(status.st_mode))
            signature = hash_mix(signature, file_signature(&status));
        else
            return 1;
    }
    return signature | 2;
}

struct profile *watch_poll(struct watch *watch)
{
    int64_t started = monotonic_ns();
    if (started < watch->rest_until_ns)
        return NULL;
    uint64_t signature = current_signature(watch);
    if (signature == watch->signature || (signature == 1 && watch->signature))
        return NULL;
    bool first = !watch->signature;
    watch->signature = signature;
    struct profile *profile =
        profile_load(watch->paths, watch->path_count, &watch->options, &watch->problem);
    if (profile)
        watch->problem.message[0] = 0;
    int64_t ended = monotonic_ns();
    watch->rest_until_ns = first ? 0 : ended + 4 * (ended - started);
    return profile;
}
