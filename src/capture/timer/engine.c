#include "capture/timer/engine.h"

#include "capture/linux/kernel.h"
#include "protocol/agent.h"

static void instruct_agents(const struct engine *engine, struct agent_settings *settings)
{
    settings->timer_period_ns = engine->period_ns;
    settings->tick_ns = kernel_tick_ns();
}

static bool open_timer(struct engine *engine, const struct engine_request *request,
                       struct error *error)
{
    (void)request, (void)error;
    // The kernel checks CPU timers only at its tick, so the period is a whole number of those.
    int64_t tick_ns = kernel_tick_ns();
    engine->period_ns = MAX((engine->period_ns + tick_ns / 2) / tick_ns, 1) * tick_ns;
    engine->instruct_agents = instruct_agents;
    return true;
}

const struct engine_type timer_engine = {
    .name = "timer",
    .needs_agent = true,
    .limits = "no stacks from static or setuid programs",
    .open = open_timer,
};
