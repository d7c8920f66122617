// The stage of a pipeline that the others wait for. A stage is all tasks that begin in one
// function.
#include "findings/hotspots.h"
#include "findings/spells.h"

// Shares of a stage's time that are not spent on channels.
#define SATURATED 0.8
#define STARVED 0.5
#define WORKING 0.02 // unlike a logger, which would wait for its channel in any program

enum {
    CHANNEL = COST_PUT | COST_TAKE,
    BUSY = ALL_COSTS & ~(CHANNEL | COST_JOIN | COST_CONDITION | COST_COMPILATION | COST_NO_CPU),
    LEAST_PERCENT = 20,
};

struct stage {
    int64_t busy_ns, put_ns, take_ns;
    int64_t all_ns;
};

static double utilization(const struct stage *stage)
{
    return (double)stage->busy_ns / (double)(stage->busy_ns + stage->put_ns + stage->take_ns);
}

static uint32_t stage_of(const struct inquiry *inquiry, const struct charge *charge)
{
    return routine_of(inquiry, charge_facts(inquiry, charge).entry);
}

// By routine. It counts only the time in which some task was waiting on a channel.
static struct stage *measure_stages(const struct inquiry *inquiry, const spell_vec *spells,
                                    struct period *flow)
{
    struct stage *stages = xcalloc(inquiry->places.len, sizeof *stages);
    vec_for_each (spell, spells)
        if (spell->charge->cost & CHANNEL && stage_of(inquiry, spell->charge))
            period_widen(flow, spell);
    vec_for_each (spell, spells) {
        struct stage *stage = &stages[stage_of(inquiry, spell->charge)];
        enum cost cost = spell->charge->cost;
        if (spell->to_ns <= flow->from_ns || spell->from_ns >= flow->to_ns)
            continue;
        stage->put_ns += cost == COST_PUT ? spell->value : 0;
        stage->take_ns += cost == COST_TAKE ? spell->value : 0;
        stage->busy_ns += cost & BUSY ? spell->value : 0;
        stage->all_ns += cost & (CHANNEL | BUSY | COST_NO_CPU) ? spell->value : 0;
    }
    return stages;
}

static bool takes_part(const struct stage *stage, struct period flow)
{
    return stage->busy_ns + stage->put_ns + stage->take_ns &&
           stage->all_ns >= period_length(flow) / 2;
}

static uint32_t busiest_line(const struct inquiry *inquiry, uint32_t stage)
{
    AUTO_FREE int64_t *costs = xcalloc(inquiry->places.len, sizeof *costs);
    vec_for_each (charge, &inquiry->tasks.charges)
        if (charge->cost & BUSY && stage_of(inquiry, charge) == stage)
            costs[charge->place] += charge->value;
    return costliest_place(inquiry, costs);
}

static void apply(struct inquiry *inquiry)
{
    AUTO_VEC spell_vec spells = spells_of(inquiry, &inquiry->tasks);
    struct period flow = { 0 };
    AUTO_FREE struct stage *stages = measure_stages(inquiry, &spells, &flow);
    uint32_t slowest = 0;
    for (uint32_t id = 1; id < inquiry->places.len; id++)
        if (takes_part(&stages[id], flow) && utilization(&stages[id]) >= SATURATED &&
            (!slowest || stages[id].busy_ns > stages[slowest].busy_ns))
            slowest = id;
    double next = 0; // the utilization of the stage that would set the pace instead
    int64_t put_ns = 0, take_ns = 0;
    size_t starved = 0;
    for (uint32_t id = 1; id < inquiry->places.len; id++) {
        const struct stage *stage = &stages[id];
        // A task that never waits on a channel may have nothing to do with the pipeline.
        if (id == slowest || !takes_part(stage, flow) || !(stage->put_ns + stage->take_ns))
            continue;
        next = MAX(next, utilization(stage));
        put_ns += stage->put_ns;
        take_ns += stage->take_ns;
        starved++;
    }
    bool is_pipeline = put_ns >= period_length(flow) / 4 || next >= WORKING || starved >= 2;
    int64_t saving_ns = (int64_t)((double)period_length(flow) * (1 - next));
    int64_t run_ns = period_length(spells_period(&spells));
    if (!slowest || !starved || !is_pipeline || next > STARVED ||
        !stands_out(saving_ns, run_ns, LEAST_PERCENT))
        return;
    conclude(inquiry,
             (struct verdict){ .place = busiest_line(inquiry, slowest),
                               .value = saving_ns,
                               .total = run_ns,
                               .whole = WHOLE_RUN,
                               .advice = "Run several tasks of this stage, or make it cheaper.",
                               .evidence = { EVIDENCE_TIME_RANGE, METRIC_TASK_WALL, LABEL_CATEGORY,
                                             flow.from_ns, flow.to_ns } },
             "This stage sets the pace: it is busy %.0f%% of the time, while other tasks wait %s "
             "to put and %s to take. As fast as the next slowest, it would save %s.",
             100 * utilization(&stages[slowest]), put_ns ? TIME_TEXT(put_ns) : "0 s",
             take_ns ? TIME_TEXT(take_ns) : "0 s", TIME_TEXT(saving_ns));
}

const struct rule bottleneck_stage_rule = { "bottleneck-stage", NEEDS_WALL, apply };
