// Writes the inputs of bench_formats.py.
//
//     generate_profiles stacks COUNT FILE           a pprof file of distinct stacks, in random
//     order generate_profiles ranks COUNT SAMPLES FOLDER  a recording for each rank of one job
#include "base/text.h"
#include "formats/gzip.h"
#include "formats/pprof_fields.h"
#include "formats/pprof_write.h"
#include "formats/protobuf.h"
#include "os/clock.h"
#include "os/file.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>

enum {
    FUNCTIONS = 5000,
    LINES_EACH = 4,
    DEEPEST = 40,
    JOB_STACKS = 3000
};

static uint64_t next_random(uint64_t *state)
{
    return hash_u64(++*state);
}

// A walk through a fixed call graph, in which each function calls one other from each of its lines.
// The first steps spell out `number`, so different numbers give different stacks.
static size_t walk(uint64_t number, uint32_t locations[DEEPEST])
{
    enum {
        SHARED_STEPS = 5,
        SPELLED_STEPS = 10
    };
    uint64_t state = number << 8;
    size_t depth = SHARED_STEPS + SPELLED_STEPS + next_random(&state) % 16;
    uint32_t function = 0;
    for (size_t level = 0; level < depth; level++) {
        uint64_t line = level < SHARED_STEPS ? 0
                        : level < SHARED_STEPS + SPELLED_STEPS
                            ? number >> 2 * (level - SHARED_STEPS)
                            : next_random(&state);
        uint32_t location = function * LINES_EACH + (uint32_t)(line % LINES_EACH);
        locations[depth - 1 - level] = location + 1;
        function = (uint32_t)(hash_u64(location) % FUNCTIONS);
    }
    return depth;
}

// The location that `walk` calls `number`.
static uint32_t add_location(struct profile *profile, uint32_t number)
{
    uint32_t id = (number - 1) / LINES_EACH;
    AUTO_FREE char *name = xasprintf("Package%u.function_%u", id % 50, id);
    AUTO_FREE char *file = xasprintf("/src/package%u/file%u.jl", id % 50, id % 400);
    struct function function = { .name = profile_string(profile, name), .start_line = id };
    function.file = profile_string(profile, file);
    struct line line = { profile_function(profile, function), id + number % LINES_EACH, 0 };
    return profile_location(
        profile, (struct location){ 0x1000 + 16 * (uint64_t)number, 1, .line_count = 1 }, &line);
}

static struct profile *empty_recording(void)
{
    struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    profile->period_type = vec_last(&profile->metrics);
    profile->period = NS_PER_MS;
    profile_mapping(profile,
                    (struct mapping){ 0, 1 << 24, .file = profile_string(profile, "/bin/app"),
                                      .flags = MAPPING_HAS_FUNCTIONS });
    return profile;
}

static bool save(const char *path, const buffer *content)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return fd >= 0 && file_write_fd(fd, content->items, content->len);
}

// Auger's writer would sort the samples, which suits its reader. Other tools do not.
static bool write_stacks(uint64_t count, const char *path)
{
    AUTO_PROFILE struct profile *profile = empty_recording();
    for (uint32_t number = 1; number <= FUNCTIONS * LINES_EACH; number++)
        add_location(profile, number);
    AUTO_VEC buffer file = { 0 };
    AUTO_VEC buffer sample = { 0 };
    pprof_write(profile, &file);
    struct gzip_writer *gzip = gzip_begin(&file, GZIP_FAST);
    for (uint64_t number = 0; number < count; number++) {
        uint32_t locations[DEEPEST];
        size_t depth = walk(number * 0x9e375 % (1 << 20), locations);
        sample.len = 0;
        size_t whole = pb_begin(&sample, PPROF_SAMPLE), ids = pb_begin(&sample, 1);
        for (size_t i = 0; i < depth; i++)
            pb_add_varint(&sample, locations[i]);
        pb_end(&sample, ids);
        pb_add_number(&sample, 2, 1 + number % 3);
        pb_add_number(&sample, 2, (1 + number % 3) * NS_PER_MS);
        pb_end(&sample, whole);
        gzip_add(gzip, buffer_bytes(&sample));
    }
    gzip_end(gzip);
    return save(path, &file);
}

static uint32_t rank_labels(struct profile *profile, uint64_t rank)
{
    AUTO_FREE char *number = xasprintf("%u", (unsigned)rank);
    AUTO_FREE char *host = xasprintf("node%u", (unsigned)rank / 64);
    const char *const pairs[][2] = { { LABEL_RANK, number },
                                     { LABEL_HOST, host },
                                     { LABEL_PROCESS, "app" },
                                     { LABEL_CATEGORY, CATEGORY_USER } };
    uint32_t set = profile_label_set_with(profile, 0,
                                          (struct label){ .key = profile_string(profile, LABEL_PID),
                                                          .number = 1000 + (int64_t)rank });
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++)
        set =
            profile_label_set_with(profile, set,
                                   (struct label){ .key = profile_string(profile, pairs[i][0]),
                                                   .text = profile_string(profile, pairs[i][1]) });
    return set;
}

// The job's stacks are drawn by Zipf's law: a few are hot, and many are seen once.
static bool write_rank(uint64_t rank, int64_t samples, const char *folder)
{
    AUTO_PROFILE struct profile *profile = empty_recording();
    uint64_t state = rank << 32;
    profile->start_unix_ns =
        1700000000 * NS_PER_S + (int64_t)(next_random(&state) % (200 * NS_PER_MS));
    profile->duration_ns = samples * NS_PER_MS;
    uint32_t labels = rank_labels(profile, rank), stacks[JOB_STACKS] = { 0 };
    AUTO_FREE uint32_t *known = xcalloc(FUNCTIONS * LINES_EACH + 1, sizeof *known);
    for (int64_t i = 0; i < samples; i++) {
        size_t number = (size_t)pow(JOB_STACKS, (double)(next_random(&state) >> 11) / 0x1p53);
        uint32_t locations[DEEPEST];
        for (size_t level = stacks[number] ? 0 : walk(number, locations); level--;) {
            uint32_t *location = &known[locations[level]];
            *location = *location ? *location : add_location(profile, locations[level]);
            stacks[number] = profile_stack(profile, stacks[number], *location);
        }
        uint32_t sample = profile_sample(profile, stacks[number], labels);
        profile_add_timed(profile, sample, 0, 1, i * NS_PER_MS, 0);
        profile_add_timed(profile, sample, 1, NS_PER_MS, i * NS_PER_MS, 0);
    }
    AUTO_VEC buffer file = { 0 };
    struct pprof_appender *fast = pprof_appender_create();
    pprof_append(fast, profile, &file);
    pprof_appender_destroy(fast);
    AUTO_FREE char *path = xasprintf("%s/rank-%u.pb.gz", folder, (unsigned)rank);
    return save(path, &file);
}

int main(int argc, char **argv)
{
    int64_t count = 0, samples = 0;
    bool ok = argc >= 4 && text_parse_i64(argv[2], &count);
    if (ok && argc == 4 && text_equal(argv[1], "stacks"))
        return !write_stacks((uint64_t)count, argv[3]);
    ok = ok && argc == 5 && text_equal(argv[1], "ranks") && text_parse_i64(argv[3], &samples);
    for (int64_t rank = 0; ok && rank < count; rank++)
        ok = write_rank((uint64_t)rank, samples, argv[4]);
    return !ok;
}
