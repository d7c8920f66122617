#include "base/hash.h"
#include "base/text.h"
#include "features/heap/allocators.h"
#include "os/clock.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof(struct heap_plan) + HEAP_MAX_HOOKS * sizeof(struct heap_patch) <=
                   AGENT_MAX_MESSAGE,
               "a plan must fit in a reply");

struct examined_file {
    struct file_identity {
        uint64_t device, inode, size, changed_ns;
    } identity;
    struct heap_targets targets;
};

struct heap_planner {
    VEC(struct examined_file) files;
    struct id_table index;
};

struct heap_planner *heap_planner_create(void)
{
    return xcalloc(1, sizeof(struct heap_planner));
}

void heap_planner_destroy(struct heap_planner *planner)
{
    vec_for_each (file, &planner->files)
        heap_targets_deinit(&file->targets);
    vec_free(&planner->files);
    id_table_deinit(&planner->index);
    free(planner);
}

static const struct heap_targets *targets_of(struct heap_planner *planner, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    struct examined_file file = { .identity = { status.st_dev, status.st_ino, status.st_size,
                                                status.st_ctim.tv_sec * NS_PER_S +
                                                    status.st_ctim.tv_nsec } };
    struct id_probe probe =
        id_table_probe(&planner->index, hash_bytes(&file.identity, sizeof file.identity));
    for (uint32_t id; id_probe_next(&probe, &id);)
        if (memcmp(&planner->files.items[id].identity, &file.identity, sizeof file.identity) == 0)
            return &planner->files.items[id].targets;

    char path[PATH_MAX] = "";
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    bool named = readlink(link, path, sizeof path - 1) > 0;
    heap_targets_find(&file.targets, fd, named ? path_basename(path) : "a file");
    id_table_insert(&planner->index, &probe, planner->files.len);
    vec_push(&planner->files, file);
    return &vec_last(&planner->files).targets;
}

void heap_planner_answer(void *planner, uint32_t pid, struct bytes message, int fd, buffer *reply)
{
    (void)pid;
    struct heap_plan_request request;
    const struct heap_targets *targets = targets_of(planner, fd);
    if (!targets || message.size != sizeof request)
        return;
    memcpy(&request, message.data, sizeof request);

    size_t count = targets->functions.len, patch_count = request.stubs ? count : 0;
    vec_resize(reply, sizeof(struct heap_plan) + patch_count * sizeof(struct heap_patch));
    struct heap_plan *plan = (struct heap_plan *)reply->items;
    plan->count = count;
    snprintf(plan->problem, sizeof plan->problem, "%s", targets->problem ? targets->problem : "");
    if (targets->julia.enabled) {
        plan->julia = targets->julia;
        plan->julia.enabled += request.bias;
        plan->julia.small_types += request.bias;
        plan->julia.pool_start += request.bias;
        plan->julia.pool_limit += request.bias;
    }
    for (size_t i = 0; i < patch_count; i++)
        if (!heap_target_patch(&targets->functions.items[i], &request,
                               request.stubs + i * HEAP_STUB_SIZE, &plan->patches[i]))
            plan->count = 0;
}
