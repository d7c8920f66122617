#include "web/watch.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"

#include <dirent.h>

static uint64_t file_signature(const struct file_info *info)
{
    return hash_mix(hash_mix(info->inode, info->size), (uint64_t)info->changed_ns);
}

static uint64_t folder_signature(const char *path)
{
    uint64_t signature = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        AUTO_FREE char *file = xasprintf("%s/%s", path, entry->d_name);
        struct file_info info;
        if (file_get_info(file, &info) && info.is_regular)
            signature += file_signature(&info);
    }
    closedir(folder);
    return signature;
}

// Never 0. It is 1 when a path is a stream, which can be read only once.
static uint64_t current_signature(const struct watch *watch)
{
    uint64_t signature = 0;
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    for (size_t i = 0; i < watch->path_count; i++)
        path_add_operand(watch->paths[i], &paths);
    for (size_t i = 0; i < paths.len; i++) {
        const char *path = paths.items[i];
        struct file_info info;
        if (text_equal(path, "-"))
            return 1;
        if (!file_get_info(path, &info))
            continue;
        if (info.is_folder)
            signature = hash_mix(signature, folder_signature(path));
        else if (info.is_regular)
            signature = hash_mix(signature, file_signature(&info));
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
