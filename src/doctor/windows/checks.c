// The checks of Windows. The port has run only under Wine, so they try what Wine lacks.
#include "doctor/checks.h"

#include "base/text.h"
#include "capture/windows/sampler.h"
#include "capture/windows/scheduler.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "profile/vocabulary.h"
#include "runtimes/runtimes.h"
#include "symbols/pe/pdb.h"

#include <inttypes.h>

#define EXERCISE_NS (500 * NS_PER_MS)
#define NAP_MS 300
#define REPORT_IT "the Windows port is experimental; please report this output"

// It is timed by the scheduler's ticks, so that a recording can be held against another clock.
int doctor_exercise(void)
{
    while (thread_ticked_time_ns(GetCurrentThread()) < EXERCISE_NS)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    Sleep(NAP_MS);
    return 0;
}

static struct trial record_exercise(const char *option)
{
    AUTO_FREE char *self = path_of_own_program();
    return trial_record(engine_types[0], option,
                        WORDS(self ?: "auger", "doctor", "--" EXERCISE_OPTION));
}

// Of the samples whose innermost function has that name; with NULL, of all.
static int64_t sum_of(const struct profile *profile, const char *metric_name, const char *leaf)
{
    int metric = profile ? profile_find_metric(profile, metric_name) : -1;
    int64_t sum = 0;
    for (uint32_t id = 0; metric >= 0 && id < profile->samples.len; id++) {
        uint32_t location = profile->stacks.items[profile->samples.items[id].stack].location;
        const struct function *function =
            &profile->functions.items[profile_lines(profile, location)->function];
        if (!leaf || text_equal(profile_text(profile, function->name), leaf))
            sum += profile_values(profile, id)[metric];
    }
    return sum;
}

static void check_sampling(struct machine *machine, struct diagnosis *diagnosis)
{
    AUTO_TRIAL struct trial trial = record_exercise(NULL);
    int64_t samples = sum_of(trial.profile, METRIC_SAMPLES, NULL);
    int64_t cpu_ms = sum_of(trial.profile, METRIC_CPU, NULL) / NS_PER_MS,
            true_ms = EXERCISE_NS / NS_PER_MS;
    if (trial.status != 0 || samples == sum_of(trial.profile, METRIC_SAMPLES, FRAME_UNSAMPLED))
        return report_failure(diagnosis, &trial, "a trial recording has no samples");
    machine->engine = engine_types[0];
    machine->engine_title = "the suspend engine";
    int64_t broken = profile_tally(trial.profile, TALLY_TRUNCATED);
    if (cpu_ms < true_ms * 85 / 100 || cpu_ms > true_ms * 130 / 100)
        REPORT(diagnosis, VERDICT_FAILS,
               "%" PRId64 " ms of CPU time were recorded as %" PRId64 " ms", true_ms, cpu_ms);
    else if (broken > 1 + samples / 20)
        REPORT(diagnosis, VERDICT_FAILS, "%" PRId64 " of %" PRId64 " stacks are cut short", broken,
               samples);
    else
        REPORT(diagnosis, VERDICT_WORKS,
               "%" PRId64 " samples with whole stacks read %" PRId64 " ms of CPU time as %" PRId64
               " ms",
               samples - broken, true_ms, cpu_ms);
    if (diagnosis->verdict == VERDICT_FAILS)
        ADVISE(diagnosis, REPORT_IT);
}

static void check_clock(struct machine *machine, struct diagnosis *diagnosis)
{
    (void)machine;
    const struct scheduler_facts *facts = scheduler_facts();
    if (facts->clock_step_ns)
        REPORT(diagnosis, VERDICT_LIMITED,
               "threads have no cycle counters, so there are %" PRId64 " samples a second at most",
               NS_PER_S / facts->clock_step_ns);
    else
        REPORT(diagnosis, VERDICT_WORKS, "threads count cycles, at %.2f GHz", facts->cycles_per_ns);
}

static void check_timer(struct machine *machine, struct diagnosis *diagnosis)
{
    enum {
        WAITS = 200
    };
    (void)machine;
    AUTO_HANDLE HANDLE timer = sampler_timer();
    if (!timer) {
        REPORT(diagnosis, VERDICT_FAILS, "there are no high-resolution timers");
        ADVISE(diagnosis, "update to Windows 10, version 1903, or later");
        return;
    }
    int64_t start_ns = monotonic_ns();
    for (int i = 0; i < WAITS; i++)
        sampler_sleep(timer, 50 * NS_PER_US);
    int64_t rate_hz = WAITS * NS_PER_S / (monotonic_ns() - start_ns);
    REPORT(diagnosis, rate_hz >= 900 ? VERDICT_WORKS : VERDICT_LIMITED,
           "it can wake the sampler %" PRId64 " times a second", rate_hz);
}

static void check_states(struct machine *machine, struct diagnosis *diagnosis)
{
    (void)machine;
    if (scheduler_facts()->tells_states)
        REPORT(diagnosis, VERDICT_WORKS,
               "a waiting thread is told from a running one, undisturbed");
    else
        REPORT(diagnosis, VERDICT_LIMITED,
               "they are not told, so a thread counts as waiting by its system call alone");
}

static void check_reading(struct machine *machine, struct diagnosis *diagnosis)
{
    if (!machine->engine) {
        REPORT(diagnosis, VERDICT_SKIPPED, "it needs sampling");
        return;
    }
    AUTO_TRIAL struct trial trial = record_exercise("--wall");
    int64_t nap_ms = sum_of(trial.profile, METRIC_WALL, "NtDelayExecution") / NS_PER_MS;
    bool is_right = nap_ms > NAP_MS * 2 / 3 && nap_ms < NAP_MS * 2;
    REPORT(diagnosis, is_right ? VERDICT_WORKS : VERDICT_FAILS,
           "--wall read a sleep of %d ms, from its stack, as %" PRId64 " ms", NAP_MS, nap_ms);
    if (!is_right)
        ADVISE(diagnosis, REPORT_IT);
}

static void check_pdb(struct machine *machine, struct diagnosis *diagnosis)
{
    (void)machine;
    if (system_pdb_reader->is_usable())
        REPORT(diagnosis, VERDICT_WORKS, "dbghelp.dll has all that reading them needs");
    else
        REPORT(diagnosis, VERDICT_LIMITED,
               "dbghelp.dll is missing or too old, so only DWARF and exports give names");
}

static bool has_signatures(const struct profile *profile)
{
    vec_for_each (function, &profile->functions)
        if (function->signature)
            return true;
    return false;
}

static bool has_lines_in_image(const struct profile *profile)
{
    for (uint32_t id = 0; id < profile->locations.len; id++) {
        const struct location *location = &profile->locations.items[id];
        const struct line *line = profile_lines(profile, id);
        if (location->line_count && line->line &&
            profile->functions.items[line->function].origin == ORIGIN_MANAGED &&
            text_ends_with(profile_text(profile, profile->mappings.items[location->mapping].file),
                           ".dll"))
            return true;
    }
    return false;
}

// Its JIT code has a check on every system. These parts rest on how it is built for Windows.
static void check_runtime(struct machine *machine, struct diagnosis *diagnosis)
{
    const struct jit_trial *jit = runtimes_jit_trial(0);
    AUTO_FREE char *program = machine->engine ? file_find_program(jit->program) : NULL;
    if (!program) {
        REPORT(diagnosis, VERDICT_SKIPPED, "it needs sampling, and %s on PATH", jit->program);
        return;
    }
    AUTO_TRIAL struct trial trial = record_jit(jit, program, machine);
    if (!trial.profile)
        return report_failure(diagnosis, &trial, "a trial recording failed");
    bool has_lines = has_lines_in_image(trial.profile), is_read = has_signatures(trial.profile);
    REPORT(diagnosis, has_lines && is_read ? VERDICT_WORKS : VERDICT_LIMITED,
           "%s's images have %s, and its methods' signatures %s be read", jit->title,
           has_lines ? "lines" : "no lines", is_read ? "can" : "cannot");
    if (diagnosis->verdict != VERDICT_WORKS)
        ADVISE(diagnosis, REPORT_IT);
}

bool doctor_list_events(string_vec *names, struct error *error)
{
    (void)names;
    return error_set(error, "--event is not ported to Windows; record on Linux");
}

const char dot_remedy[] = "winget install graphviz, and add its bin folder to PATH";
const char browser_remedy[] = "set BROWSER to a browser's command, or unset it for the default one";

const struct check system_checks[] = {
    { "sampling", check_sampling },      { "CPU clock", check_clock },
    { "fine timer", check_timer },       { "thread states", check_states },
    { "reading memory", check_reading }, { "PDB files", check_pdb },
    { "runtime images", check_runtime }, { 0 },
};
