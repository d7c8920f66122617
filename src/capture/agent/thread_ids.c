#include "capture/agent/thread_ids.h"

#include "os/linux/proc.h"

static uint32_t innermost_id(uint32_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.innermost_tid ? status.innermost_tid : tid;
}

void thread_ids_init(struct thread_ids *ids, uint32_t pid)
{
    *ids = (struct thread_ids){ .pid = pid, .inner_pid = innermost_id(pid) };
}

void thread_ids_deinit(struct thread_ids *ids)
{
    u64_map_deinit(&ids->outer);
}

uint32_t thread_ids_translate(struct thread_ids *ids, uint32_t inner)
{
    if (ids->inner_pid == ids->pid)
        return inner;
    if (!u64_map_find(&ids->outer, inner)) {
        AUTO_VEC u32_vec tids = { 0 };
        proc_list_threads(ids->pid, &tids);
        *u64_map_slot(&ids->outer, inner) = ids->pid; // in case it has ended
        vec_for_each (tid, &tids)
            *u64_map_slot(&ids->outer, innermost_id(*tid)) = *tid;
    }
    return (uint32_t)*u64_map_find(&ids->outer, inner);
}

void thread_ids_list_ended(const struct thread_ids *ids, u32_vec *ended)
{
    uint64_t inner, outer;
    for (size_t at = 0; u64_map_next(&ids->outer, &at, &inner, &outer);)
        if (outer == ids->pid ? inner != ids->inner_pid
                              : !proc_thread_exists(ids->pid, (uint32_t)outer))
            vec_push(ended, (uint32_t)inner);
}

void thread_ids_forget(struct thread_ids *ids, const u32_vec *ended)
{
    vec_for_each (inner, ended)
        u64_map_remove(&ids->outer, *inner);
}
