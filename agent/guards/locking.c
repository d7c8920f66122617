// Keeps the agent's memory from counting against a program's limit on locked memory.
//
// mlockall fails when all of the address space exceeds the limit. If the program's own part would
// fit, that is locked here piece by piece.
#include "arch/agent_arch.h"
#include "base/memory.h"
#include "guards/guards.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

// The linker's names for the two ends of the agent's file in memory.
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

static __typeof__(mlockall) *real_mlockall;

struct survey {
    enum {
        MEASURE_PROGRAM,
        LOCK_PROGRAM,
        UNLOCK_AGENT
    } task;
    bool on_fault;
    uint64_t program_bytes;
};

static void visit(struct survey *survey, uint64_t start, uint64_t limit, bool is_agents)
{
    if (start >= limit)
        return;
    survey->program_bytes += is_agents ? 0 : limit - start;
    // As with mlockall, a part that cannot be locked or filled is no failure.
    if (survey->task == LOCK_PROGRAM && !is_agents)
        raw_syscall(SYS_mlock2, start, limit - start, survey->on_fault ? MLOCK_ONFAULT : 0);
    else if (survey->task == UNLOCK_AGENT && is_agents)
        raw_syscall(SYS_munlock, start, limit - start);
}

// The kernel joins neighbours, so one line may hold memory of both.
static void take_mapping(const char *line, void *survey)
{
    struct agent_span rest;
    rest.start = agent_take_number(&line, 16);
    rest.limit = agent_take_number(&line, 16);
    if (strstr(line, "[vsyscall]"))
        return;
    if (strstr(line, "/memfd:auger-"))
        return visit(survey, rest.start, rest.limit, true);
    struct agent_span file = { (uint64_t)__ehdr_start,
                               arch_page_start((uint64_t)_end + arch_page_size() - 1) };
    while (rest.start < rest.limit) {
        struct agent_span own = agent_first_mapping_in(rest);
        if (file.limit > rest.start && file.start < own.start)
            own = file;
        visit(survey, rest.start, own.start, false);
        visit(survey, MAX(rest.start, own.start), MIN(rest.limit, own.limit), true);
        rest.start = own.limit;
    }
}

static bool run_survey(struct survey *survey)
{
    char room[512];
    return agent_read_lines("/proc/self/maps", room, sizeof room, take_mapping, survey);
}

static bool lock_program_alone(int flags)
{
    struct rlimit limit;
    struct survey measure = { .task = MEASURE_PROGRAM };
    if (raw_syscall(SYS_getrlimit, RLIMIT_MEMLOCK, &limit) < 0 || !run_survey(&measure) ||
        measure.program_bytes > limit.rlim_cur)
        return false;
    // Without MCL_CURRENT, the kernel compares no sizes.
    return (!(flags & MCL_FUTURE) || real_mlockall(flags & ~MCL_CURRENT) == 0) &&
           run_survey(&(struct survey){ .task = LOCK_PROGRAM, .on_fault = flags & MCL_ONFAULT });
}

static int hook_mlockall(int flags)
{
    int saved = errno;
    if (real_mlockall(flags) == 0)
        run_survey(&(struct survey){ .task = UNLOCK_AGENT });
    else if (errno != ENOMEM || !lock_program_alone(flags))
        return -1;
    if (flags & MCL_FUTURE)
        agent_unlock_later_mappings();
    errno = saved;
    return 0;
}

const struct hook locking_hooks[] = { HOOK(mlockall), { 0 } };
