// Works out how each kind of core counts the events that the user named, by trying them.
#pragma once

#include "capture/counters.h"
#include "capture/perf/counter_names.h"

#include <linux/perf_event.h>

enum {
    MAX_CORE_KINDS = 4
};

// The cores that share a PMU. Intel's hybrid CPUs and Arm's big.LITTLE have two or three kinds.
struct core_kind {
    char name[64];
    uint32_t type; // the PMU's, for perf_event_attr
    u32_vec cpus;  // empty when there is only one kind
    int most_precision;
    // The kernel opens any of its events as precise, and one that cannot be then counts nothing.
    bool is_old_intel;
};

struct counter_choice {
    struct counters counters;
    struct core_kind kinds[MAX_CORE_KINDS];
    size_t kind_count; // at least 1, even on a machine with no PMU
    bool has_several_hardware;
    struct chosen_code {
        bool is_counted;
        struct counter_code code;
        int precision;
    } codes[MAX_COUNTERS][MAX_CORE_KINDS];
};

// What the choice asks of the system. Tests stand in for it.
struct counter_system {
    const char *pmu_folder;
    // 0 if such an event opens on that CPU, else the cause as in `errno`. A `cpu` of -1 means any.
    int (*try_event)(const struct perf_event_attr *attributes, int cpu);
};
extern const struct counter_system host_counter_system;

// As counters_choose. Free `choice` with counter_choice_deinit, even after a failure.
bool counter_choice_make(struct counter_choice *choice, const struct counter_system *system,
                         const string_vec *names, int64_t rate_hz, struct error *error);
void counter_choice_deinit(struct counter_choice *choice);

// For a counter on that CPU, or NULL if its core lacks it. A `cpu` of -1 stands for the first kind.
const struct chosen_code *counter_choice_on(const struct counter_choice *choice, size_t counter,
                                            int cpu);
// The attributes of an event that takes the same samples as `ticks`, and is enabled with it.
struct perf_event_attr counter_attributes(const struct perf_event_attr *ticks,
                                          const struct chosen_code *chosen, int64_t period);

// The generic events that this user can count here, between commas. The caller frees them.
struct counter_offer {
    char *hardware, *software;
};
struct counter_offer counters_on_offer(const struct counter_system *system);
void counter_offer_deinit(struct counter_offer *offer);
