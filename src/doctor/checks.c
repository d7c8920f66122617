#include "doctor/checks.h"

#include "base/text.h"
#include "capture/agent/source.h"
#include "capture/engine.h"
#include "capture/perf/perf.h"
#include "doctor/trial.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/linux/proc.h"
#include "profile/vocabulary.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define WORDS(...) ((char *const[]){ __VA_ARGS__, NULL })
#define REPORT(diagnosis, result, ...) \
    ((diagnosis)->verdict = (result),  \
     snprintf((diagnosis)->detail, sizeof(diagnosis)->detail, __VA_ARGS__))
#define ADVISE(diagnosis, ...) snprintf((diagnosis)->remedy, sizeof(diagnosis)->remedy, __VA_ARGS__)

enum {
    EXIT_INTERRUPTED = 3,
    HIGHEST_RATE = 20000,
    AMPLE_RING = 1 << 20 // holds whole stack copies at the default rate
};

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

static struct trial record_exercise(char *const *options)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    return trial_record(options, WORDS(self ?: "auger", "doctor", "--" EXERCISE_OPTION));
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

// Auger's errors and warnings carry their own remedy.
static void report_failure(struct diagnosis *diagnosis, struct trial *trial, const char *otherwise)
{
    const char *line = trial_first_line(trial);
    const struct finding_record *warning =
        !*line && trial->profile ? profile_first_warning(trial->profile) : NULL;
    AUTO_FREE char *sentence = warning ? finding_sentence(trial->profile, warning) : NULL;
    line = sentence ?: line;
    size_t cause = strcspn(line, ";");
    REPORT(diagnosis, VERDICT_FAILS, "%.*s", *line ? (int)cause : INT32_MAX,
           *line ? line : otherwise);
    if (line[cause])
        ADVISE(diagnosis, "%s", line + cause + 1 + (line[cause + 1] == ' '));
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

static void check_perf(struct machine *machine, struct diagnosis *diagnosis)
{
    AUTO_TRIAL struct trial trial = record_exercise(WORDS("--engine", "perf"));
    machine->has_perf = whole_stacks(&trial) > 0;
    if (machine->has_perf) {
        REPORT(diagnosis, VERDICT_WORKS, "a trial recording has %" PRId64 " whole stacks",
               whole_stacks(&trial));
        return;
    }
    report_failure(diagnosis, &trial, "they open, but give no stacks");
    if (text_equal(diagnosis->remedy, "raise ulimit -l"))
        advise_on_memory(diagnosis);
    else if (!text_starts_with(diagnosis->remedy, "raise ulimit"))
        advise_on_denial(diagnosis);
}

static bool ask_perf(const struct machine *machine, struct perf_grant *grant,
                     struct diagnosis *diagnosis)
{
    if (machine->has_perf && perf_try(NS_PER_MS, grant))
        return true;
    REPORT(diagnosis, VERDICT_SKIPPED, "it matters only to perf events");
    return false;
}

static void check_kernel_time(struct machine *machine, struct diagnosis *diagnosis)
{
    struct perf_grant grant;
    if (!ask_perf(machine, &grant, diagnosis))
        return;
    if (grant.with_kernel) {
        REPORT(diagnosis, VERDICT_WORKS, FRAME_KERNEL " shows under the code that caused it");
        return;
    }
    REPORT(diagnosis, VERDICT_LIMITED,
           FRAME_KERNEL " shows under its thread, not under its caller");
    ADVISE(diagnosis, "record with --engine timer, or: sudo sysctl kernel.perf_event_paranoid=1");
}

static void check_locked_memory(struct machine *machine, struct diagnosis *diagnosis)
{
    struct perf_grant grant;
    if (!ask_perf(machine, &grant, diagnosis))
        return;
    bool ample = grant.ring_size >= AMPLE_RING;
    REPORT(diagnosis, ample ? VERDICT_WORKS : VERDICT_LIMITED, "%zu KB of buffer for each CPU%s",
           grant.ring_size >> 10, ample ? "" : ", so stack copies are shorter");
    if (!ample)
        advise_on_memory(diagnosis);
}

static void check_rate(struct machine *machine, struct diagnosis *diagnosis)
{
    int64_t most;
    if (!machine->has_perf || !kernel_setting("perf_event_max_sample_rate", &most)) {
        REPORT(diagnosis, VERDICT_SKIPPED, "it matters only to perf events");
        return;
    }
    REPORT(diagnosis, most < HIGHEST_RATE ? VERDICT_LIMITED : VERDICT_WORKS,
           "--rate can go up to %" PRId64, MIN(most, HIGHEST_RATE));
    if (most < HIGHEST_RATE)
        ADVISE(diagnosis, "sudo sysctl kernel.perf_event_max_sample_rate=%d", HIGHEST_RATE);
}

static void check_timer(struct machine *machine, struct diagnosis *diagnosis)
{
    AUTO_TRIAL struct trial trial = record_exercise(WORDS("--engine", "timer"));
    machine->has_timer = whole_stacks(&trial) > 0;
    if (!machine->has_timer) {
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
    AUTO_TRIAL struct trial trial =
        record_exercise(WORDS("--heap=4096", "--engine", machine->has_perf ? "perf" : "timer"));
    if (path && sum_of(&trial, METRIC_ALLOC_SPACE) > 0)
        REPORT(diagnosis, VERDICT_WORKS, "%s loads, and --heap sees allocations", path);
    else
        report_failure(diagnosis, &trial, "a trial of --heap saw no allocation");
}

static bool can_read(pid_t pid)
{
    static const uint64_t known = 0x6175676572;
    uint64_t found = 0;
    proc_read_memory((uint32_t)pid, (uintptr_t)&known, &found, sizeof found);
    return found == known;
}

// A process that is not the reader's descendant is what --pid has to read.
static bool can_read_another(bool as_parent)
{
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
    if (!machine->has_perf) {
        REPORT(diagnosis, VERDICT_SKIPPED, "--pid needs perf events");
    } else if (can_read_another(false)) {
        REPORT(diagnosis, VERDICT_WORKS, "--pid can read your other processes");
    } else {
        REPORT(diagnosis, VERDICT_LIMITED, "--pid cannot read JIT code or the stacks of waits");
        advise_on_reading(diagnosis, 0);
    }
}

static void check_julia(struct machine *machine, struct diagnosis *diagnosis)
{
    static char script[] = "@inline probe_inlined(x) = sqrt(x + 1.0);"
                           "@noinline probe_compiled(x) = (for _ in 1:60_000_000;"
                           " x = probe_inlined(x); end; x);"
                           "probe_compiled(rand()); println(VERSION)";
    AUTO_FREE char *julia = file_find_program("julia");
    if (!julia) {
        REPORT(diagnosis, VERDICT_SKIPPED, "there is no julia on PATH");
        ADVISE(diagnosis, "to profile Julia, install it, or add its bin folder to PATH");
        return;
    }
    AUTO_TRIAL struct trial trial =
        trial_record(WORDS("--engine", machine->has_perf ? "perf" : "timer"),
                     WORDS(julia, "--startup-file=no", "-e", script));
    if (trial.status != 0) {
        REPORT(diagnosis, VERDICT_FAILS, "%s", trial_first_line(&trial));
        ADVISE(diagnosis, "check that %s -e 1 runs, and that one engine works", julia);
    } else if (trial_names(&trial, "probe_inlined")) {
        REPORT(diagnosis, VERDICT_WORKS, "%s publishes its JIT code, with inlined functions",
               trial_first_line(&trial));
    } else {
        REPORT(diagnosis, VERDICT_FAILS, "the JIT code of %s got no names", julia);
        ADVISE(diagnosis, "see 'reading memory' above; use Julia 1.10 or later, through no wrapper "
                          "that drops ENABLE_GDBLISTENER");
    }
}

static void check_dot(struct machine *machine, struct diagnosis *diagnosis)
{
    (void)machine;
    AUTO_TRIAL struct trial trial = trial_run(WORDS("dot", "-Tsvg"), "digraph { a -> b }");
    if (trial.status == 0 && strstr(buffer_text(&trial.output), "<svg")) {
        REPORT(diagnosis, VERDICT_WORKS, "it draws call graphs");
        return;
    }
    REPORT(diagnosis, VERDICT_FAILS, "no call graphs: %s", trial_first_line(&trial));
    ADVISE(diagnosis, "sudo apt install graphviz, or: conda install -c conda-forge graphviz");
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

// Starting one would put a window on the screen, so it is only looked for.
static void check_browser(struct machine *machine, struct diagnosis *diagnosis)
{
    (void)machine;
    const char *command = is_set("BROWSER") ? getenv("BROWSER") : "xdg-open";
    AUTO_FREE char *name = xstrndup(command, strcspn(command, " "));
    AUTO_FREE char *path = file_find_program(name);
    if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY")) {
        REPORT(diagnosis, VERDICT_LIMITED,
               "there is no display, so auger web only prints its link");
        ADVISE(diagnosis, "forward its port with ssh -L PORT:localhost:PORT, or set BROWSER");
    } else if (!path) {
        REPORT(diagnosis, VERDICT_FAILS, "%s is not on PATH, so auger web only prints its link",
               name);
        ADVISE(diagnosis, "set BROWSER to a browser's command, or: sudo apt install xdg-utils");
    } else {
        REPORT(diagnosis, VERDICT_WORKS, "auger web will run %s", path);
    }
}

const struct check all_checks[] = {
    { "perf events", check_perf },
    { "kernel time", check_kernel_time },
    { "locked memory", check_locked_memory },
    { "sample rate", check_rate },
    { "timer engine", check_timer },
    { "agent", check_agent },
    { "reading memory", check_reading },
    { "attaching", check_attach },
    { "Julia", check_julia },
    { "dot", check_dot },
    { "browser", check_browser },
    { 0 },
};
