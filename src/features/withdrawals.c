#include "features/withdrawals.h"

#include "protocol/agent.h"
#include "record/post.h"

#include <inttypes.h>

enum {
    MOST_NAMED = 16
};

// Each has a process for its subject, its pid for the first amount, and what is missing for detail.
static const struct finding_kind kinds[WITHDRAWAL_CAUSE_COUNT] = {
    [WITHDRAWAL_OTHER_LIBC] = { "agent-other-libc", SEVERITY_WARNING,
                                "The agent stayed out of {subject}, which is not linked with glibc "
                                "but with another C library, such as musl. Missing: {detail}." },
    [WITHDRAWAL_VALGRIND] = { "agent-valgrind", SEVERITY_WARNING,
                              "The agent stayed out of {subject}, which runs under Valgrind. "
                              "Missing: {detail}. Record it without Valgrind." },
    [WITHDRAWAL_SECCOMP] = { "agent-seccomp", SEVERITY_WARNING,
                             "The agent left {subject} as that installed a seccomp filter which "
                             "forbids the agent's system calls. Missing from then on, also in the "
                             "processes that it starts: {detail}. Record it without the filter." },
    [WITHDRAWAL_SIGURG] = { "agent-sigurg", SEVERITY_WARNING,
                            "The timer engine left {subject}, which handles SIGURG and began to "
                            "when it had several threads. Missing from then on: {detail}. Install "
                            "the handler before any thread starts, or use perf events." },
};
static const struct finding_kind more_withdrawals = {
    "agent-left-more", SEVERITY_WARNING,
    "The agent stayed out of more programs than are named here."
};

struct withdrawals {
    struct feature feature;
    bool with_heap;
    struct u64_map named; // by the hash of a program's name and a cause
};

static void list_missing(const struct withdrawals *withdrawals, const struct engine *engine,
                         enum withdrawal_cause cause, buffer *text)
{
    if (engine->instruct_agents)
        buffer_add_text(text, "its stacks, so that its CPU time shows as " FRAME_UNSAMPLED);
    if (cause == WITHDRAWAL_SIGURG)
        return;
    if (withdrawals->with_heap)
        buffer_printf(text, "%sits allocations%s", text->len ? "; " : "",
                      cause == WITHDRAWAL_SECCOMP ? " and frees, so that what it held stays in use"
                                                  : "");
    buffer_printf(text, "%sany regions", text->len ? "; " : "");
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    if (event->kind != EVENT_WITHDRAWAL || !thread)
        return;
    struct withdrawals *withdrawals = (struct withdrawals *)feature;
    struct process *process = thread->process;
    uint64_t cause = ((const struct withdrawal *)(event + 1))->cause;
    if (cause >= WITHDRAWAL_CAUSE_COUNT)
        return;
    process->agent_withdrew = true;
    if (withdrawals->named.count > MOST_NAMED ||
        (*u64_map_slot(&withdrawals->named, hash_mix_text(cause, process->name) >> 1))++)
        return;
    if (withdrawals->named.count > MOST_NAMED)
        return post_finding(tracker, (struct finding){ .kind = &more_withdrawals });
    AUTO_FREE char *subject = xasprintf("%s (pid %" PRIu32 ")", process->name, process->pid);
    AUTO_VEC buffer missing = { 0 };
    list_missing(withdrawals, tracker->engine, cause, &missing);
    post_finding(tracker, (struct finding){ .kind = &kinds[cause],
                                            .subject = subject,
                                            .detail = buffer_text(&missing),
                                            .amounts = { process->pid } });
}

static void destroy(struct feature *feature)
{
    struct withdrawals *withdrawals = (struct withdrawals *)feature;
    u64_map_deinit(&withdrawals->named);
    free(withdrawals);
}

struct feature *withdrawals_feature_create(bool with_heap)
{
    struct withdrawals *withdrawals = xcalloc(1, sizeof *withdrawals);
    withdrawals->feature = (struct feature){ .event = on_event, .destroy = destroy };
    withdrawals->with_heap = with_heap;
    return &withdrawals->feature;
}
