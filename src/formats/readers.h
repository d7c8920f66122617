// The readers of other tools' formats. Each fills an empty profile, and starts its warnings with
// `name`. Text is UTF-8, and is detected by its first whole lines. The caller checks afterwards
// whether a stream has failed.
#pragma once

#include "formats/stream.h"
#include "profile/profile.h"

struct stack_unwinder;

typedef bool stream_reader(struct stream *input, const char *name, struct profile *profile,
                           struct error *error);

// jemalloc's heap_v2 dumps, plain or symbolized, and gperftools' heap profiles.
bool heap_dump_detect(struct bytes text);
bool heap_dump_read(struct bytes text, const char *name, struct profile *profile,
                    struct error *error);

bool gperftools_cpu_detect(struct bytes data);
bool gperftools_cpu_read(struct bytes data, const char *name, struct profile *profile,
                         struct error *error);

bool perf_data_detect(struct bytes start);
// `unwinder` may be NULL.
bool perf_data_read(struct stream *input, const struct stack_unwinder *unwinder, const char *name,
                    struct profile *profile, struct error *error);

bool perf_script_detect(struct bytes text);
stream_reader perf_script_read;

bool julia_text_detect(struct bytes text);
stream_reader julia_text_read;

bool callgrind_detect(struct bytes text);
stream_reader callgrind_read;

bool vtune_detect(struct bytes text);
stream_reader vtune_read;

bool folded_detect(struct bytes text);
stream_reader folded_read;

struct json_t;

bool speedscope_detect(const struct json_t *root);
bool speedscope_read(const struct json_t *root, const char *name, struct profile *profile,
                     struct error *error);

bool cpuprofile_detect(const struct json_t *root);
bool cpuprofile_read(const struct json_t *root, const char *name, struct profile *profile,
                     struct error *error);
