#include "formats/perf_samples.h"

#include "base/text.h"
#include "formats/lines.h"

void perf_samples_init(struct perf_samples *samples, struct profile *profile, const char *format)
{
    *samples = (struct perf_samples){ .profile = profile };
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    profile_set_fact(profile, FACT_FORMAT, format);
}

bool perf_is_map_path(const char *path)
{
    if (!text_starts_with(path, PERF_MAP_PREFIX))
        return false;
    const char *pid = path + strlen(PERF_MAP_PREFIX);
    return text_equal(pid + strspn(pid, DIGITS), ".map");
}

bool perf_event_is_clock(const char *event)
{
    return text_starts_with(event, "cpu-clock") || text_starts_with(event, "task-clock");
}

void perf_samples_name_process(struct perf_samples *samples, uint32_t pid, str_id name)
{
    *u64_map_slot(&samples->process_names, pid) = name;
}

// A process is named after its first thread, which may come later. So the other threads get their
// `process` label at the end.
static uint32_t labels_of(struct perf_samples *samples, const struct perf_sample *sample)
{
    struct profile *profile = samples->profile;
    bool is_first_thread = !sample->has_pid || sample->pid == sample->tid;
    struct label labels[4];
    size_t count = 0;
    if (sample->command && is_first_thread)
        labels[count++] = (struct label){ .key = profile_string(profile, LABEL_PROCESS),
                                          .text = sample->command };
    if (sample->command)
        labels[count++] =
            (struct label){ .key = profile_string(profile, LABEL_THREAD), .text = sample->command };
    if (sample->has_tid)
        labels[count++] =
            (struct label){ .key = profile_string(profile, LABEL_TID), .number = sample->tid };
    if (sample->has_pid) {
        labels[count++] =
            (struct label){ .key = profile_string(profile, LABEL_PID), .number = sample->pid };
        if (is_first_thread || !u64_map_find(&samples->process_names, sample->pid))
            perf_samples_name_process(samples, sample->pid, sample->command);
    }
    return profile_label_set(profile, labels, count);
}

bool perf_samples_add(struct perf_samples *samples, const struct perf_sample *sample,
                      struct error *error)
{
    struct profile *profile = samples->profile;
    if (sample->period < 0 || !add_within_range(&samples->totals[sample->metric], sample->period))
        return error_set(error, "the periods add up to more than 2^63 - 1; the file is damaged");
    uint32_t id = profile_sample(profile, sample->stack, labels_of(samples, sample));
    if (!samples->has_started) {
        samples->has_started = true;
        samples->is_timed = sample->has_time;
        samples->first_ns = sample->time_ns;
    }
    // A metric is on the timeline in full or not at all, so the first sample decides.
    if (samples->is_timed) {
        int64_t time_ns = MAX(sample->time_ns - samples->first_ns, 0);
        profile_add_timed(profile, id, 0, 1, time_ns, 0);
        profile_add_timed(profile, id, sample->metric, sample->period, time_ns, 0);
        profile->duration_ns = MAX(profile->duration_ns, time_ns + 1);
    } else {
        profile_values(profile, id)[0]++;
        profile_values(profile, id)[sample->metric] += sample->period;
    }
    return true;
}

static void label_processes(struct perf_samples *samples)
{
    struct profile *profile = samples->profile;
    str_id pid_key = profile_string(profile, LABEL_PID);
    struct label process = { .key = profile_string(profile, LABEL_PROCESS) };
    vec_for_each (sample, &profile->samples) {
        const struct label *pid = profile_find_label(profile, sample->label_set, pid_key);
        if (!pid || profile_find_label(profile, sample->label_set, process.key))
            continue;
        process.text = (str_id)*u64_map_slot(&samples->process_names, (uint64_t)pid->number);
        if (process.text)
            sample->label_set = profile_label_set_with(profile, sample->label_set, process);
    }
    profile_release_indices(profile);
}

static const struct finding_kind SAMPLES_LOST = {
    "perf-lost-samples", SEVERITY_WARNING,
    "{subject}: perf lost {0} {0|record|records}, so the totals are too low. Record with a lower "
    "-F or a larger -m."
};

void perf_samples_finish(struct perf_samples *samples, const char *name, int64_t lost)
{
    struct profile *profile = samples->profile;
    label_processes(samples);
    u64_map_deinit(&samples->process_names);
    profile->period_type = profile->metrics.items[profile->metrics.len > 1];
    profile->default_metric = profile->period_type.name;
    if (lost > 0)
        profile_add_finding(profile, (struct finding){ &SAMPLES_LOST, name, .amounts = { lost } });
}
