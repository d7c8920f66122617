#include "features/heap/planner.h"

#include "base/hash.h"
#include "base/text.h"
#include "features/heap/allocators.h"
#include "os/file.h"
#include "os/path.h"

#include <stdio.h>

_Static_assert(sizeof(struct heap_plan) + HEAP_MAX_HOOKS * sizeof(struct entry_patch) <=
                   AGENT_MAX_MESSAGE,
               "a plan must fit in a reply");

static const struct heap_targets none_for_shadow_stack = {
    .problem =
        "an allocator begins with a call, which cannot be redirected in a process with a "
        "shadow stack, so its allocations are missing; record it without glibc.cpu.hwcaps=SHSTK"
};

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
    struct file_info info;
    if (!file_get_info_fd(fd, &info) || !info.is_regular)
        return NULL;
    struct examined_file file = { .identity = { info.device, info.inode, info.size,
                                                info.changed_ns } };
    struct id_probe probe =
        id_table_probe(&planner->index, hash_bytes(&file.identity, sizeof file.identity));
    for (uint32_t id; id_probe_next(&probe, &id);)
        if (memcmp(&planner->files.items[id].identity, &file.identity, sizeof file.identity) == 0)
            return &planner->files.items[id].targets;

    AUTO_FREE char *path = path_of_descriptor(fd);
    heap_targets_find(&file.targets, fd, path ? path_basename(path) : "a file");
    id_table_insert(&planner->index, &probe, planner->files.len);
    vec_push(&planner->files, file);
    return &vec_last(&planner->files).targets;
}

static bool make_patch(const struct heap_target *target, const struct heap_plan_request *request,
                       uint64_t stub, struct entry_patch *patch)
{
    struct stub_plan plan = {
        .function = request->bias + target->address,
        .stub = stub,
        .handler = request->handlers[target->handler],
        .gate = target->gate,
        .countdown = target->gate == GATE_REPORT ? request->object_countdown : request->countdown,
        .filter = request->filter,
        .filter_mask = HEAP_FILTER_SIZE - 1,
        .filter_shift = HEAP_FILTER_SHIFT,
        .extra = HEAP_OBJECT_EXTRA,
        .flag = request->collector_forwards,
    };
    bool made = entry_make_patch(&target->entry, &plan, patch);
    memcpy(patch->stub + offsetof(struct heap_hook, signature), &target->signature,
           sizeof target->signature);
    return made;
}

static bool moves_a_call(const struct heap_targets *targets)
{
    vec_for_each (target, &targets->functions)
        if (target->entry.moves_call)
            return true;
    return false;
}

void heap_planner_answer(void *planner, uint32_t pid, struct bytes message, int fd, buffer *reply)
{
    (void)pid;
    struct heap_plan_request request;
    const struct heap_targets *targets = targets_of(planner, fd);
    if (!targets || message.size != sizeof request)
        return;
    memcpy(&request, message.data, sizeof request);

    // The whole file is left alone: with only some of its functions, frees would be missed.
    if (request.has_shadow_stack && moves_a_call(targets))
        targets = &none_for_shadow_stack;
    size_t count = targets->functions.len, patch_count = request.stubs ? count : 0;
    vec_resize(reply, sizeof(struct heap_plan) + patch_count * sizeof(struct entry_patch));
    struct heap_plan *plan = (struct heap_plan *)reply->items;
    plan->count = count;
    snprintf(plan->problem, sizeof plan->problem, "%s", targets->problem ? targets->problem : "");
    if (targets->sanitizer_installer)
        plan->sanitizer_installer = request.bias + targets->sanitizer_installer;
    if (targets->collector.enabled) {
        plan->collector = targets->collector;
        plan->collector.enabled += request.bias;
        plan->collector.type_table += request.bias;
        plan->collector.pool_start += request.bias;
        plan->collector.pool_limit += request.bias;
        plan->collector.callbacks += request.bias;
    }
    for (size_t i = 0; i < patch_count; i++)
        if (!make_patch(&targets->functions.items[i], &request, request.stubs + i * ARCH_STUB_SIZE,
                        &plan->patches[i]))
            plan->count = 0;
}
