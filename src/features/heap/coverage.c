#include "features/heap/coverage.h"

#include "base/text.h"
#include "os/linux/proc.h"
#include "protocol/heap.h"
#include "record/post.h"

#include <sys/stat.h>

#define PRIVILEGED                                                                              \
    "it is setuid or setgid, so the loader refuses the agent and its allocations are missing; " \
    "record a copy without that bit"

void heap_witness_module(struct heap_witness *witness, const struct module *module)
{
    const char *name = path_basename(module_path(module));
    if (!witness->program)
        witness->program = module_path(module);
    witness->has_loader |= text_starts_with(name, "ld-") || text_starts_with(name, "ld.so");
}

static void tell(struct tracker *tracker, struct u64_map *told, const char *name, uint32_t pid,
                 const char *problem)
{
    uint64_t key = hash_mix(hash_bytes(name, strlen(name)), hash_bytes(problem, strlen(problem)));
    if (!(*u64_map_slot(told, key >> 1))++)
        post_warning(tracker, "Heap of %s (pid %u): %s.", name, pid, problem);
}

void heap_tell_problem(struct tracker *tracker, struct u64_map *told, const struct process *process,
                       const char *problem)
{
    tell(tracker, told, process->name, process->pid, problem);
}

// The real id comes first, and then the effective one.
static bool ids_differ(const char *status, const char *key)
{
    char *ids = strstr(status, key);
    unsigned long real = ids ? strtoul(ids + strlen(key), &ids, 10) : 0;
    return ids && strtoul(ids, NULL, 10) != real;
}

// The kernel reports an exec that gains privileges as an exit, so the pid may still be there.
static void look_for_privileged_successor(struct tracker *tracker, struct u64_map *told,
                                          uint32_t pid)
{
    AUTO_VEC buffer text = { 0 };
    if (!proc_read_file(pid, "status", &text))
        return;
    char *status = buffer_text(&text);
    if (!text_starts_with(status, "Name:\t") ||
        !(ids_differ(status, "\nUid:") || ids_differ(status, "\nGid:")))
        return;
    status[strcspn(status, "\n")] = 0;
    tell(tracker, told, status + strlen("Name:\t"), pid, PRIVILEGED);
}

static const char *reason_unseen(const struct process *process, const struct heap_witness *witness)
{
    struct stat status;
    if (!witness->has_loader)
        return "it is statically linked, so it cannot load the agent and its allocations are "
               "missing; link it dynamically";
    if (stat(witness->program, &status) == 0 && status.st_mode & (S_ISUID | S_ISGID))
        return PRIVILEGED;
    if (!process->agent)
        return "it did not load the agent, so its allocations are missing; keep LD_PRELOAD "
               "and " AGENT_VARIABLE " in its environment, and " AGENT_FILE_NAME
               " within its reach";
    return "its agent did not reach the recorder or found no allocator, so its allocations are "
           "missing; keep " AGENT_VARIABLE " in its environment, and run it in the recorder's "
           "network namespace and under no second recorder";
}

void heap_judge_coverage(struct tracker *tracker, struct u64_map *told,
                         const struct process *process, const struct heap_witness *witness,
                         bool attached)
{
    const char *problem = NULL;
    if (witness->coverage == COVERS_JULIA)
        problem = "it was already running, so only Julia's GC objects are shown, and nothing as in "
                  "use; for the rest, start it under auger record --heap";
    else if (!witness->coverage && attached)
        problem = "it was not started by the recorder, so its allocations are missing; start it "
                  "under auger record --heap";
    else if (!witness->coverage && witness->program)
        problem = reason_unseen(process, witness);
    if (problem)
        heap_tell_problem(tracker, told, process, problem);
    if (!attached)
        look_for_privileged_successor(tracker, told, process->pid);
}
