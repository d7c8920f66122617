#include "features/features.h"

#include "features/allowed_cpus.h"
#include "features/counters.h"
#include "features/cpu/cpu.h"
#include "features/cpu/lockstep.h"
#include "features/cpu/process_clocks.h"
#include "features/heap/heap.h"
#include "features/memory/memory.h"
#include "features/ranks.h"
#include "features/regions/announced_code.h"
#include "features/regions/pause.h"
#include "features/regions/regions.h"
#include "features/runtimes.h"
#include "features/spawners/pools.h"
#include "features/spawners/tasks.h"
#include "features/tasks/tasks.h"
#include "features/wall/wall.h"
#include "features/withdrawals.h"
#include "runtimes/runtimes.h"

// Serves the calls that a program makes through auger.h and Intel's libraries.
static void add_instrumentation(struct pipeline *pipeline, const source_vec *sources,
                                const struct record_options *options, string_vec *settings)
{
    struct tracker *tracker = &pipeline->tracker;
    if (tracker->agents) {
        pipeline_add_feature(pipeline, regions_feature_create(tracker));
        pipeline_add_feature(pipeline, announced_code_create());
        pipeline_add_feature(pipeline, withdrawals_feature_create(options->heap_interval));
    }
    pipeline_add_feature(pipeline, pause_feature_create(tracker, sources, options->starts_paused));
    if (!options->pid && !options->outside_only)
        regions_environment(settings, pipeline->builder.profile);
}

void features_add(struct pipeline *pipeline, const source_vec *sources,
                  const struct record_options *options, uint32_t pid, string_vec *settings)
{
    struct tracker *tracker = &pipeline->tracker;
    runtimes_environment(settings);
    add_instrumentation(pipeline, sources, options, settings);
    struct feature *ranks = ranks_feature_create(options->job);
    pipeline_add_feature(pipeline, ranks);
    struct feature *runtimes = runtimes_feature_create(ranks);
    pipeline_add_feature(pipeline, runtimes);
    pipeline_add_feature(pipeline, task_spawners_create(tracker, options, settings));
    pipeline_add_feature(pipeline, pool_spawners_create());
    pipeline_add_feature(pipeline, allowed_cpus_create());
    struct feature *cpu = cpu_feature_create(tracker, options->with_wall);
    pipeline_add_feature(pipeline, cpu);
    if (options->with_wall) {
        pipeline_add_feature(pipeline, wall_feature_create(cpu));
        pipeline_add_feature(pipeline, tasks_feature_create(runtimes));
    }
    if (!tracker->engine->sees_every_process)
        pipeline_add_feature(pipeline,
                             process_clocks_create(tracker, cpu, pid, options->command[0]));
    if (!tracker->engine->sees_switches && !tracker->engine->polls)
        pipeline_add_feature(pipeline, lockstep_feature_create());
    struct feature *heap = NULL;
    if (options->heap_interval) {
        heap = heap_feature_create(tracker->agents, options->heap_interval, options->pid != 0);
        pipeline_add_feature(pipeline, heap);
    }
    pipeline_add_feature(pipeline, memory_feature_create(heap));
    if (tracker->engine->counters)
        pipeline_add_feature(pipeline, counters_feature_create(tracker->engine->counters));
}
