#include "capture/perf/watches.h"

#include "os/linux/proc.h"

#include <sys/ioctl.h>
#include <unistd.h>

static int add_event(struct perf_watches *watches, const struct perf_channel *channel,
                     struct perf_event_attr attributes, uint32_t tid, int group_fd)
{
    attributes.disabled = 1;
    attributes.inherit = attributes.enable_on_exec = 0;
    int fd = perf_channel_add(channel, &attributes, tid, group_fd);
    if (fd >= 0)
        vec_push(&watches->events, (struct watching_event){ tid, fd });
    return fd;
}

// A debugger needs the CPU's few breakpoints for itself.
static bool is_traced(uint32_t tid)
{
    struct proc_status status;
    return !proc_read_status(tid, &status) || status.tracer_pid;
}

static void watch_through(struct perf_watches *watches, const struct perf_channel *channel,
                          const struct kernel_watch *watch)
{
    size_t first = watches->events.len;
    int leader = add_event(watches, channel,
                           perf_fault_attributes(&channel->attributes, CLUE_FAULT_WATCHED, 1),
                           watch->tid, -1);
    size_t count = leader < 0 || is_traced(watch->tid) ? 0 : watch->return_count;
    for (size_t i = 0; i < count; i++)
        add_event(watches, channel,
                  perf_breakpoint_attributes(&channel->attributes, watch->returns[i]), watch->tid,
                  leader);
    // A group starts with its leader, so all begin to watch at one moment.
    for (size_t i = watches->events.len; i > first; i--)
        ioctl(watches->events.items[i - 1].fd, PERF_EVENT_IOC_REFRESH, 1);
}

void perf_watches_add(struct perf_watches *watches, const perf_channel_vec *channels,
                      const struct kernel_watch *watch)
{
    perf_watches_remove(watches, watch->tid);
    // An event writes only to its own CPU's ring, so a thread that moves gives no answer.
    int cpu = proc_last_cpu(watch->tid);
    vec_for_each (channel, channels)
        if (channel->faults_per_clue && (channel->cpu < 0 || channel->cpu == cpu))
            watch_through(watches, channel, watch);
}

// A leader goes last, or the rest of its group would start to count by themselves.
void perf_watches_remove(struct perf_watches *watches, uint32_t tid)
{
    for (size_t i = watches->events.len; i > 0; i--) {
        if (watches->events.items[i - 1].tid != tid)
            continue;
        close(watches->events.items[i - 1].fd);
        vec_splice(&watches->events, i - 1, 1, 0);
    }
}

void perf_watches_deinit(struct perf_watches *watches)
{
    while (watches->events.len)
        perf_watches_remove(watches, vec_last(&watches->events).tid);
    vec_free(&watches->events);
}
