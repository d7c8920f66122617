#include "features/memory/look.h"

#include "os/thread.h"
#include "runtimes/collector.h"

struct look *look_create(struct target *target)
{
    struct look *look = xcalloc(1, sizeof *look);
    look->target = target;
    strtab_init(&look->search.holders);
    return look;
}

static void finish(struct look *look)
{
    look->end_ns = target_now_ns(look->target);
    if (look->agents)
        agent_source_end_last_look(look->agents, look->waiting_pid);
    look->is_over = true;
}

// The pages that a process shared go to the others when it exits or execs, so those that were read
// later may already count them.
static void drop_share_if_gone(struct target *target, struct area_reading *reading)
{
    int64_t resident = 0;
    vec_for_each (area, &reading->areas)
        resident += area->resident;
    if (target->residency(target, reading->tid).now < resident / 2)
        vec_for_each (area, &reading->areas)
            area->proportional = 0;
}

static void *run(void *argument)
{
    struct look *look = argument;
    struct target *target = look->target;
    vec_for_each (reading, &look->readings) {
        target->list_areas(target, reading->tid, &reading->areas);
        reading->time_ns = target_now_ns(target);
    }
    for (size_t i = 0; i + 1 < look->readings.len; i++)
        drop_share_if_gone(target, &look->readings.items[i]);
    if (look->search.objects.len)
        runtimes_collector()->find_holders(&look->search);
    look->cost_ns = target->own_cpu_ns(target);
    finish(look);
    return NULL;
}

void look_start(struct look *look)
{
    look->has_thread = thread_try_start("auger-memory", run, look, &look->thread);
    if (!look->has_thread)
        finish(look);
}

void look_await(struct look *look, bool hurry)
{
    look->search.is_cancelled = hurry;
    if (look->has_thread)
        pthread_join(look->thread, NULL);
    look->has_thread = false;
}

void look_destroy(struct look *look)
{
    if (!look)
        return;
    look_await(look, true);
    vec_for_each (reading, &look->readings)
        vec_free(&reading->areas);
    vec_free(&look->readings);
    vec_free(&look->search.libraries);
    vec_free(&look->search.objects);
    strtab_deinit(&look->search.holders);
    free(look);
}
