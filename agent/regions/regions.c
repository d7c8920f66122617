// The functions that auger.h calls. Pauses go through the ring, and all else to the thread's log.
#include "regions/regions.h"

#include "os/clock.h"

#include <string.h>

static void change_pause(enum pause_action action)
{
    agent_write(RECORD_PAUSE, &(struct pause_change){ action }, sizeof(struct pause_change), NULL,
                AGENT_WAIT);
    region_log_keep_order();
}

void auger_agent_pause(void)
{
    change_pause(PAUSE_STOP);
}

void auger_agent_resume(void)
{
    struct agent_shared *shared = agent_link();
    if (!shared)
        return;
    // The recorder sets `paused` and then reads the time, so one of the two sees the other.
    shared->resumed_ns = monotonic_ns();
    if (shared->paused) {
        struct agent_request request = { AGENT_PROTOCOL_VERSION, REQUEST_WAKE };
        char done;
        agent_ask(&request, sizeof request, -1, &done, sizeof done);
    }
    change_pause(PAUSE_RESUME);
}

void regions_detach(void)
{
    change_pause(PAUSE_DETACH);
}

void regions_log(enum log_kind kind, const char *text, uint64_t first, uint64_t second)
{
    uint32_t epoch = agent_recording();
    if (epoch)
        region_log_add(epoch, kind, text ? name_logged_id(text, epoch) : 0, first, second);
}

static const char *or_unnamed(const char *name)
{
    return name && *name ? name : "[unnamed]";
}

void regions_log_counter(enum log_kind kind, const char *text, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    regions_log(kind, or_unnamed(text), bits, 0);
}

void auger_agent_region_begin(const char *name)
{
    regions_log(LOG_BEGIN, or_unnamed(name), 0, 0);
}

void auger_agent_region_end(void)
{
    regions_log(LOG_END, NULL, 0, 0);
}

void auger_agent_phase_begin(const char *name)
{
    regions_log(LOG_PHASE_BEGIN, or_unnamed(name), span_key(SPAN_PHASE, 0), 0);
}

void auger_agent_phase_end(void)
{
    regions_log(LOG_SPAN_END, NULL, span_key(SPAN_PHASE, 0), 0);
}

void auger_agent_overlapped_begin(const char *name, uint64_t id)
{
    regions_log(LOG_OVERLAPPED_BEGIN, or_unnamed(name), span_key(SPAN_OVERLAPPED, id), 0);
}

void auger_agent_overlapped_end(uint64_t id)
{
    regions_log(LOG_SPAN_END, NULL, span_key(SPAN_OVERLAPPED, id), 0);
}

void auger_agent_task_begin(const char *name, uint64_t stack_low, uint64_t stack_high)
{
    regions_log(LOG_TASK_BEGIN, or_unnamed(name), stack_low, stack_high);
}

void auger_agent_task_end(uint64_t stack_low)
{
    regions_log(LOG_SPAN_END, NULL, stack_low, 0);
}

void auger_agent_mark(const char *name)
{
    regions_log(LOG_MARK, or_unnamed(name), 0, 0);
}

void auger_agent_counter(const char *name, double value)
{
    regions_log_counter(LOG_COUNTER_SET, name, value);
}
