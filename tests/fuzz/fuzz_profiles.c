// Every profile format: what is read must survive writing, merging and each export.
#include "fuzz.h"

#include "export/export.h"
#include "formats/heap_dump.h"
#include "formats/pprof_write.h"
#include "formats/read.h"
#include "load/adopt.h"
#include "profile/merge.h"
#include "report/summary.h"

static int64_t sum_of_values(const struct profile *profile)
{
    int64_t sum = 0;
    vec_for_each (value, &profile->values)
        sum = value_sum(sum, *value);
    return sum;
}

static void write_and_merge(const struct profile *profile)
{
    struct error error;
    AUTO_VEC buffer file = { 0 };
    pprof_write(profile, &file);
    AUTO_PROFILE struct profile *again = format_read(buffer_bytes(&file), "again", &error);
    REQUIRE(again && sum_of_values(again) == sum_of_values(profile));
    profile_merge(again, profile, &error);
}

static void show(const struct profile *profile, size_t choice)
{
    struct error error;
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    AUTO_VEC buffer out = { 0 };
    static const char *const formats[] = { "pprof",     "folded", "speedscope",
                                           "callgrind", "dot",    "svg" };
    export_write(export_format_named(formats[choice % ARRAY_LEN(formats)]), profile, &query, NULL,
                 &out, &error);
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    report_recording_summary(profile, nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    AUTO_PROFILE struct profile *profile =
        format_read((struct bytes){ data, size }, "input", &error);
    if (!profile) {
        REQUIRE(text_starts_with(error.message, "input"));
        return 0;
    }
    adopt_profile(profile);
    heap_dump_finish(profile);
    write_and_merge(profile);
    show(profile, size);
    return 0;
}
