// Seeded profiles that use every part of the model.
#pragma once

#include "os/clock.h"
#include "profile/profile.h"
#include "unit.h"

#include <stdio.h>

static inline str_id random_name(struct profile *profile, uint64_t *seed, const char *prefix,
                                 uint32_t choices)
{
    char name[64];
    snprintf(name, sizeof name, "%s%u", prefix, random_below(seed, choices));
    return profile_string(profile, name);
}

static inline uint32_t random_function(struct profile *profile, uint64_t *seed)
{
    struct function function = { .name = random_name(profile, seed, "f", 9) };
    function.system_name = random_name(profile, seed, "_f", 2);
    function.file = random_name(profile, seed, "file", 2);
    function.start_line = random_below(seed, 2);
    function.origin = random_below(seed, ORIGIN_COUNT);
    return profile_function(profile, function);
}

static inline uint32_t random_labels(struct profile *profile, uint64_t *seed)
{
    struct label labels[] = {
        { .key = profile_string(profile, LABEL_PID), .number = random_below(seed, 3) },
        { .key = profile_string(profile, LABEL_THREAD),
          .text = random_name(profile, seed, "t", 2) },
    };
    return profile_label_set(profile, labels, random_below(seed, 3));
}

static inline uint32_t random_stack(struct profile *profile, uint64_t *seed)
{
    uint32_t stack = random_below(seed, (uint32_t)profile->stacks.len);
    for (uint32_t added = random_below(seed, 3); added; added--) {
        struct line lines[2];
        for (size_t i = 0; i < ARRAY_LEN(lines); i++)
            lines[i] = (struct line){ random_function(profile, seed), (uint32_t)i + 7, added };
        struct location location = { .address = 0x1000 + random_below(seed, 99),
                                     .is_folded = added == 2 };
        location.mapping = random_below(seed, 2);
        location.line_count = random_below(seed, 3);
        stack = profile_stack(profile, stack, profile_location(profile, location, lines));
    }
    return stack;
}

static inline void random_attachments(struct profile *profile, uint64_t *seed)
{
    struct attachments *attached = &profile->attached;
    int64_t now_ns = profile->duration_ns;
    uint32_t labels = random_labels(profile, seed);
    str_id name = random_name(profile, seed, "name", 4),
           file = random_name(profile, seed, "file", 2);
    profile_set_fact(profile, profile_text(profile, file), profile_text(profile, name));
    profile_add_tally(profile, profile_text(profile, name), random_below(seed, 100));
    static const struct finding_kind mind = { "mind", SEVERITY_WARNING, "Mind {subject} at {0}." };
    profile_add_finding(
        profile, (struct finding){ &mind, profile_text(profile, name), .amounts = { now_ns } });
    profile_add_region_total(profile, (struct region_total){ name, 2, now_ns });
    if (attached->processes.len)
        attached->processes.items[0].end_ns = now_ns;
    vec_push(&attached->processes, (struct process_record){ labels, 1, name, now_ns, now_ns + 5 });
    vec_push(&attached->markers,
             (struct marker){ now_ns, 70, name, random_below(seed, 4), labels });
    vec_push(&attached->counters, (struct counter_point){ now_ns, -1.5, name, file, labels });
    vec_push(&attached->memory,
             (struct memory_record){
                 labels,
                 random_below(seed, MEMORY_MOMENT_COUNT),
                 now_ns,
                 5000,
                 { [MEMORY_MALLOC] = random_below(seed, 4000), [MEMORY_PROFILER] = 7 } });
    struct code_line lines[] = { { 0, file, 9 }, { 2, name, 3 } };
    struct code_target target = { 0x800, name };
    profile_add_code(profile, &(struct code){ 1,
                                              random_function(profile, seed),
                                              0x1000 + attached->code.len,
                                              { (const uint8_t *)"\x90\0\xc3", 3 },
                                              lines,
                                              2,
                                              &target,
                                              1 });
    profile_add_source(profile, &(struct source_excerpt){ file,
                                                          (uint32_t)attached->sources.len + 1,
                                                          { (const uint8_t *)"x = 1", 5 } });
}

// Adds a second of recording.
static inline void random_growth(struct profile *profile, uint64_t *seed, uint32_t sample_count)
{
    while (sample_count--) {
        uint32_t stack = random_stack(profile, seed);
        uint32_t sample = profile_sample(profile, stack, random_labels(profile, seed));
        int64_t time_ns = profile->duration_ns + random_below(seed, NS_PER_S);
        profile_add_timed(profile, sample, 0, NS_PER_MS, time_ns,
                          random_below(seed, 9 * NS_PER_MS));
        profile_add_timed(profile, sample, 1, (int64_t)random_below(seed, 200) - 100, time_ns, 0);
    }
    profile->duration_ns += NS_PER_S;
    random_attachments(profile, seed);
}

static inline struct profile *random_profile(uint64_t *seed, uint32_t sample_count)
{
    struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    profile_add_metric(profile, METRIC_INUSE_SPACE, UNIT_BYTES);
    profile->period_type = profile->metrics.items[0];
    profile->period = NS_PER_MS;
    profile->default_metric = profile->period_type.name;
    profile->start_unix_ns = 1700000000 * NS_PER_S;
    profile->drop_frames = profile_string(profile, "dropped");
    profile->keep_frames = profile_string(profile, "kept");
    profile->doc_url = profile_string(profile, "help.html");
    vec_push(&profile->comments, profile_string(profile, "a comment"));
    struct mapping mapping = { 0x1000, 0x3000,
                               0x400,  profile_string(profile, "/bin/app"),
                               0,      MAPPING_HAS_FUNCTIONS | MAPPING_HAS_LINES };
    mapping.build_id = profile_string(profile, "abcd");
    profile_mapping(profile, mapping);
    random_growth(profile, seed, sample_count);
    return profile;
}
