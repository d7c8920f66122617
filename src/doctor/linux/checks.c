// What recording needs of Linux: perf events or timers, the agent, and access to other processes.
#include "doctor/checks.h"

#include "base/text.h"
#include "capture/agent/source.h"
#include "capture/linux/kernel.h"
#include "capture/perf/counter_choice.h"
#include "capture/perf/engine.h"
#include "capture/perf/own_counters.h"
#include "capture/perf/perf.h"
#include "capture/timer/engine.h"
#include "os/clock.h"
#include "os/linux/proc.h"
#include "os/path.h"
#include "profile/vocabulary.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_INTERRUPTED = 3,
    HIGHEST_RATE = 20000,
    AMPLE_RING = 1 << 20 // holds whole stack copies at the default rate
};

// Polling shows whether the timer engine's signal interrupts system calls.
int doctor_exercise(void)
{
    bool interrupted = false;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 200 * NS_PER_MS) {
        void *volatile block = xmalloc(1 << 16);
        free(block);
        for (volatile int i = 0; i < 200000; i++)
            continue;
        for (int i = 0; i < 1000; i++)
            interrupted |= poll(NULL, 0, 0) < 0 && errno == EINTR;
    }
    return interrupted ? EXIT_INTERRUPTED : 0;
}

static bool has_perf(const struct machine *machine)
{
    return machine->engine == &perf_engine;
}

static struct trial record_exercise(const struct engine_type *engine, const char *option)
{
    AUTO_FREE char *self = path_of_own_program();
    return trial_record(engine, option, WORDS(self ?: "auger", "doctor", "--" EXERCISE_OPTION));
}

static int64_t sum_of(const struct trial *trial, const char *metric_name)
{
    int metric = trial->profile ? profile_find_metric(trial->profile, metric_name) : -1;
    int64_t sum = 0;
    for (uint32_t i = 0; metric >= 0 && i < trial->profile->samples.len; i++)
        sum += profile_values(trial->profile, i)[metric];
    return sum;
}

static int64_t whole_stacks(const struct trial *trial)
{
    return trial->profile ? profile_tally(trial->profile, TALLY_STACKS) -
                                profile_tally(trial->profile, TALLY_TRUNCATED)
                          : 0;
}

static void advise_on_denial(struct diagnosis *diagnosis)
{
    int64_t paranoia;
    if (!kernel_setting("perf_event_paranoid", &paranoia))
        ADVISE(diagnosis, "use a kernel with CONFIG_PERF_EVENTS, outside sandboxes such as gVisor");
    else if (prctl(PR_GET_SECCOMP) > 0)
        ADVISE(diagnosis,
               "a seccomp filter is on: start Docker with --cap-add PERFMON, or add "
               "perf_event_open to the filter%s",
               paranoia > 2 ? "; and on the host: sudo sysctl kernel.perf_event_paranoid=2" : "");
    else if (paranoia > 2)
        ADVISE(diagnosis, "sudo sysctl kernel.perf_event_paranoid=2 (it is %" PRId64 ")", paranoia);
    else
        ADVISE(diagnosis, "allow perf_event in the SELinux or AppArmor policy");
}

static void advise_on_memory(struct diagnosis *diagnosis)
{
    long wanted_kb = sysconf(_SC_NPROCESSORS_CONF) * 2 * (AMPLE_RING >> 10);
    ADVISE(diagnosis, "ulimit -l %ld, or start Docker with --ulimit memlock=%ld", wanted_kb,
           wanted_kb << 10);
}

// The error number with which perf events fail to open, or 0.
static int perf_failure(void)
{
    struct perf_grant grant;
    if (perf_is_fatal())
        return PERF_KILLED_BY_SECCOMP;
    return perf_try(NS_PER_MS, &grant) ? 0 : errno;
}

static void check_perf(struct machine *machine, struct diagnosis *diagnosis)
{
    AUTO_TRIAL struct trial trial = record_exercise(&perf_engine, NULL);
    if (whole_stacks(&trial) > 0) {
        *machine = (struct machine){ &perf_engine, "perf events" };
        REPORT(diagnosis, VERDICT_WORKS, "a trial recording has %" PRId64 " whole stacks",
               whole_stacks(&trial));
        return;
    }
    report_failure(diagnosis, &trial, "they open, but give no stacks");
    int failure = perf_failure();
    bool has_remedy = diagnosis->remedy[0] && (!failure || failure == EMFILE || failure == ENFILE);
    // The user's other recorders may have given some back since the trial.
    if (failure == PERF_NO_LOCKED_MEMORY ||
        text_equal(diagnosis->remedy, perf_describe_failure(PERF_NO_LOCKED_MEMORY).remedy))
        advise_on_memory(diagnosis);
    else if (!has_remedy)
        advise_on_denial(diagnosis);
}

static void check_kernel_time(struct machine *machine, struct diagnosis *diagnosis)
{
    struct perf_grant grant;
    if (!has_perf(machine) || !perf_try(NS_PER_MS, &grant)) {
        REPORT(diagnosis, VERDICT_SKIPPED, "it matters only to perf events");
        return;
    }
    if (grant.with_kernel) {
        REPORT(diagnosis, VERDICT_WORKS, FRAME_KERNEL " shows under the code that caused it");
        return;
    }
    if (grant.has_breakpoints) {
        REPORT(diagnosis, VERDICT_WORKS,
               FRAME_KERNEL " shows under the code that caused it, as an estimate");
        return;
    }
    REPORT(diagnosis, VERDICT_LIMITED,
           "this machine has no breakpoints to find long system calls, so their " FRAME_KERNEL
           " has no caller");
    ADVISE(diagnosis, "record with --engine timer, or: sudo sysctl kernel.perf_event_paranoid=1");
}

static void check_locked_memory(struct machine *machine, struct diagnosis *diagnosis)
{
    if (!has_perf(machine)) {
        REPORT(diagnosis, VERDICT_SKIPPED, "it matters only to perf events");
        return;
    }
    // The user's other recorders may have taken the rest since the trial.
    struct perf_grant grant;
    if (!perf_try(NS_PER_MS, &grant))
        grant.ring_size = 0;
    bool ample = grant.ring_size >= AMPLE_RING;
    REPORT(diagnosis, ample ? VERDICT_WORKS : VERDICT_LIMITED, "%zu KB of buffer for each CPU%s",
           grant.ring_size >> 10, ample ? "" : ", so stack copies are shorter");
    if (!ample)
        advise_on_memory(diagnosis);
}

static void check_rate(struct machine *machine, struct diagnosis *diagnosis)
{
    int64_t most;
    if (!has_perf(machine) || !kernel_setting("perf_event_max_sample_rate", &most)) {
        REPORT(diagnosis, VERDICT_SKIPPED, "it matters only to perf events");
        return;
    }
    REPORT(diagnosis, most < HIGHEST_RATE ? VERDICT_LIMITED : VERDICT_WORKS,
           "--rate can go up to %" PRId64, MIN(most, HIGHEST_RATE));
    if (most < HIGHEST_RATE)
        ADVISE(diagnosis, "sudo sysctl kernel.perf_event_max_sample_rate=%d", HIGHEST_RATE);
}

static void check_events(struct machine *machine, struct diagnosis *diagnosis)
{
    if (!has_perf(machine)) {
        REPORT(diagnosis, VERDICT_SKIPPED, "--event needs perf events");
        return;
    }
    CLEANUP(counter_offer_deinit)
    struct counter_offer offer = counters_on_offer(&host_counter_system);
    if (*offer.hardware) {
        REPORT(diagnosis, VERDICT_WORKS, "--event takes %s, %s, and more: see --events",
               offer.hardware, offer.software);
        return;
    }
    REPORT(diagnosis, VERDICT_LIMITED, "no hardware counters; --event takes %s", offer.software);
    ADVISE(diagnosis,
           "for cycles and misses, use a physical machine, or give this one a virtual PMU");
}

bool doctor_list_events(string_vec *names, struct error *error)
{
    if (perf_is_fatal())
        return perf_fail(PERF_KILLED_BY_SECCOMP, error);
    CLEANUP(counter_offer_deinit)
    struct counter_offer offer = counters_on_offer(&host_counter_system);
    if (!*offer.software)
        return perf_fail(perf_failure(), error);
    AUTO_FREE char *generic = xasprintf("%s, %s", offer.hardware, offer.software);
    for (char *rest = generic, *name; (name = strsep(&rest, ", "));)
        if (*name)
            vec_push(names, xstrdup(name));
    return !*offer.hardware || own_counters_list(names, error);
}

static void check_timer(struct machine *machine, struct diagnosis *diagnosis)
{
    AUTO_TRIAL struct trial trial = record_exercise(&timer_engine, NULL);
    bool works = whole_stacks(&trial) > 0;
    if (works && !machine->engine)
        *machine = (struct machine){ &timer_engine, "the timer engine" };
    if (!works) {
        // The recording's warning would blame the program, which here is Auger itself.
        if (trial.profile)
            profile_clear_findings(trial.profile);
        report_failure(diagnosis, &trial, "a trial recording has no stacks");
        if (!diagnosis->remedy[0])
            ADVISE(diagnosis, "allow timer_create and Unix sockets, and raise ulimit -i");
    } else if (trial.status == EXIT_INTERRUPTED) {
        REPORT(diagnosis, VERDICT_LIMITED,
               "it samples, but its signal can make poll fail with EINTR");
        ADVISE(diagnosis, "use Linux 5.10 or later, or perf events");
    } else {
        REPORT(diagnosis, VERDICT_WORKS, "up to %" PRId64 " samples a second",
               NS_PER_S / kernel_tick_ns());
    }
}

static void check_agent(struct machine *machine, struct diagnosis *diagnosis)
{
    struct error error;
    AUTO_FREE char *path = agent_library_path(&error);
    AUTO_TRIAL struct trial trial = record_exercise(machine->engine, "--heap=4096");
    if (path && sum_of(&trial, METRIC_ALLOC_SPACE) > 0)
        REPORT(diagnosis, VERDICT_WORKS, "%s loads, and --heap sees allocations", path);
    else
        report_failure(diagnosis, &trial, "a trial of --heap saw no allocation");
}

// `pid` is a fork of this process, so it has the constant at the same address.
static bool can_read(pid_t pid)
{
    static const uint64_t known = 0x6175676572;
    uint64_t found = 0;
    proc_read_memory((uint32_t)pid, (uintptr_t)&known, &found, sizeof found);
    return found == known;
}

// A recorder reads its command as a parent. With --pid it reads a process that is not its
// descendant, which Yama may forbid; here a sibling plays that recorder.
static bool can_read_another(bool as_parent)
{
    signal(SIGCHLD, SIG_DFL); // if it was inherited as ignored, the exit status would be lost
    proc_prepare_reading();
    pid_t target = fork();
    if (target == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(pause());
    }
    if (target < 0)
        return false;
    pid_t reader = as_parent ? -1 : fork();
    if (reader == 0)
        _exit(!can_read(target));
    int status = as_parent ? !can_read(target) : 1;
    if (reader > 0)
        waitpid(reader, &status, 0);
    kill(target, SIGKILL);
    waitpid(target, NULL, 0);
    return status == 0;
}

static void advise_on_reading(struct diagnosis *diagnosis, int64_t wanted_scope)
{
    int64_t scope;
    if (kernel_setting("yama/ptrace_scope", &scope) && scope > wanted_scope)
        ADVISE(diagnosis, "sudo sysctl kernel.yama.ptrace_scope=%" PRId64 " (it is %" PRId64 "%s)",
               wanted_scope, scope, scope > 2 ? ", which only a reboot undoes" : "");
    else
        ADVISE(diagnosis,
               "allow process_vm_readv or /proc/PID/mem, as Docker's --cap-add SYS_PTRACE does");
}

static void check_reading(struct machine *machine, struct diagnosis *diagnosis)
{
    (void)machine;
    if (can_read_another(true)) {
        REPORT(diagnosis, VERDICT_WORKS, "a command's JIT code and waiting threads can be read");
        return;
    }
    REPORT(diagnosis, VERDICT_FAILS, "JIT code will have no names, and waits no stacks");
    advise_on_reading(diagnosis, 1);
}

static void check_attach(struct machine *machine, struct diagnosis *diagnosis)
{
    if (!machine->engine || !machine->engine->can_attach) {
        REPORT(diagnosis, VERDICT_SKIPPED, "--pid needs perf events");
    } else if (can_read_another(false)) {
        REPORT(diagnosis, VERDICT_WORKS, "--pid can read your other processes");
    } else {
        REPORT(diagnosis, VERDICT_LIMITED, "--pid cannot read JIT code or the stacks of waits");
        advise_on_reading(diagnosis, 0);
    }
}

const char dot_remedy[] = "sudo apt install graphviz, or: conda install -c conda-forge graphviz";
const char browser_remedy[] = "set BROWSER to a browser's command, or: sudo apt install xdg-utils";

const struct check system_checks[] = {
    { "perf events", check_perf },
    { "kernel time", check_kernel_time },
    { "locked memory", check_locked_memory },
    { "sample rate", check_rate },
    { "events", check_events },
    { "timer engine", check_timer },
    { "agent", check_agent },
    { "reading memory", check_reading },
    { "attaching", check_attach },
    { 0 },
};
