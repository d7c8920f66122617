#include "features/heap/coverage.h"

#include "capture/agent/absence.h"
#include "os/clock.h"
#include "protocol/heap.h"
#include "record/post.h"
#include "runtimes/collector.h"

#include <inttypes.h>

// A program that starts another, and stays below both of these, is only a launcher.
#define LAUNCHER_CPU_NS (50 * NS_PER_MS)
#define LAUNCHER_RESIDENT_BYTES (32 << 20)

struct heap_family {
    uint32_t living;
    bool has_launched;
    int64_t cpu_ns, most_resident_bytes;
    // What is to be said of the first member that was not seen, once it is known to matter.
    struct finding unseen;
    const char *unseen_name;
    uint32_t unseen_pid;
};

// Each of these has a process for its subject, and that one's pid for its first amount. The Julia
// package's back end relies on that, and on the codes' prefix.
#define KIND(code, clause)                                                        \
    {                                                                             \
        "heap-coverage-" code, SEVERITY_WARNING, "Heap of {subject}: " clause "." \
    }

static const struct finding_kind partial = KIND("partial", "{detail}");
static const struct finding_kind only_objects = KIND("gc-only", "{detail}");
static const struct finding_kind not_started =
    KIND("attached", "it was not started by the recorder, so its allocations are missing; start it "
                     "under auger record --heap");
static const struct finding_kind is_static =
    KIND("static", "it is statically linked, so it cannot load the agent and its allocations are "
                   "missing; link it dynamically");
static const struct finding_kind is_setuid =
    KIND("setuid", "it is setuid or setgid, so the loader refuses the agent and its allocations "
                   "are missing; record a copy without that bit");
static const struct finding_kind cannot_load =
    KIND("refused", "{detail}, so it cannot load the agent and its allocations are missing");
static const struct finding_kind no_agent =
    KIND("no-agent",
         "it did not load the agent, so its allocations are missing; keep LD_PRELOAD "
         "and " AGENT_VARIABLE " in its environment, and " AGENT_FILE_NAME " within its reach");
static const struct finding_kind silent_agent =
    KIND("silent-agent",
         "its agent did not reach the recorder or found no allocator, so its allocations are "
         "missing; keep " AGENT_VARIABLE " in its environment, and run it in the recorder's "
         "network namespace, under no second recorder and under no seccomp filter of its own");

static void report(struct tracker *tracker, struct u64_map *reported, const char *name,
                   uint32_t pid, struct finding finding)
{
    uint64_t key =
        hash_mix_text(hash_mix_text(hash_mix_text(0, name), finding.kind->code), finding.detail);
    if ((*u64_map_slot(reported, key >> 1))++)
        return;
    AUTO_FREE char *subject = xasprintf("%s (pid %" PRIu32 ")", name, pid);
    finding.subject = subject;
    finding.amounts[0] = pid;
    post_finding(tracker, finding);
}

void heap_report_problem(struct tracker *tracker, struct u64_map *reported,
                         const struct process *process, const char *problem)
{
    report(tracker, reported, process->name, process->pid,
           (struct finding){ .kind = &partial, .detail = problem });
}

static struct finding why_unseen(struct target *target, const struct process *process,
                                 struct heap_visibility seen)
{
    // The maps are surer than the file, which may be gone, or be the loader itself.
    if (!seen.has_loader)
        return (struct finding){ .kind = &is_static };
    enum agent_obstacle obstacle = target->agent_obstacle(target, seen.program, 0, true);
    switch (obstacle) {
    case OBSTACLE_SETUID:
        return (struct finding){ .kind = &is_setuid };
    case OBSTACLE_CAPABILITIES:
    case OBSTACLE_32_BIT:
        return (struct finding){ .kind = &cannot_load, .detail = agent_obstacle_clause(obstacle) };
    default:
        return (struct finding){ .kind = process->agent ? &silent_agent : &no_agent };
    }
}

void heap_visibility_init(struct heap_visibility *seen, const struct heap_visibility *parent)
{
    *seen =
        parent ? *parent : (struct heap_visibility){ .family = xcalloc(1, sizeof *seen->family) };
    seen->family->living++;
}

void heap_note_use(struct heap_visibility *seen, int64_t cpu_ns, int64_t resident_bytes)
{
    struct heap_family *family = seen->family;
    family->cpu_ns = MIN(family->cpu_ns + cpu_ns, LAUNCHER_CPU_NS);
    family->most_resident_bytes = MAX(family->most_resident_bytes, resident_bytes);
}

// A launcher's helper may end before the launcher has shown what it is.
static void leave_family(struct tracker *tracker, struct u64_map *reported,
                         const struct process *process, struct heap_family *family)
{
    family->has_launched |= process->ends_by_exec;
    family->living--;
    bool is_slight =
        family->cpu_ns < LAUNCHER_CPU_NS && family->most_resident_bytes < LAUNCHER_RESIDENT_BYTES;
    if (family->unseen.kind && (!is_slight || (!family->living && !family->has_launched)))
        report(tracker, reported, family->unseen_name, family->unseen_pid, family->unseen);
    if (!family->living)
        free(family);
}

void heap_judge_coverage(struct tracker *tracker, struct u64_map *reported,
                         const struct process *process, struct heap_visibility seen, bool attached)
{
    struct target *target = tracker->target;
    struct finding finding = { 0 };
    if (seen.coverage == COVERS_COLLECTOR)
        finding =
            (struct finding){ .kind = &only_objects, .detail = runtimes_collector()->only_objects };
    else if (!seen.coverage && attached)
        finding.kind = &not_started;
    if (finding.kind) {
        report(tracker, reported, process->name, process->pid, finding);
    } else if (!seen.coverage && seen.program && !process->agent_withdrew &&
               !seen.family->unseen.kind) {
        seen.family->unseen = why_unseen(target, process, seen);
        seen.family->unseen_name = process->name;
        seen.family->unseen_pid = process->pid;
    }
    leave_family(tracker, reported, process, seen.family);

    // The kernel reports an exec that gains privileges as an exit, so the pid may still be there.
    AUTO_FREE char *successor =
        attached ? NULL : target->privileged_successor(target, process->pid);
    if (successor)
        report(tracker, reported, successor, process->pid, (struct finding){ .kind = &is_setuid });
}
