// speedscope's JSON: frames that all profiles share, and a profile for each thread. One is either
// "sampled", as stacks with weights, or "evented", as the times at which frames open and close.
#include "base/text.h"
#include "formats/json_fields.h"
#include "formats/lines.h"
#include "formats/named_code.h"
#include "formats/readers.h"

#include <math.h>

struct speedscope_reader {
    struct profile *profile;
    u32_vec locations; // by frame
    int64_t total;
    bool rounded;
    // Of the profile being read:
    uint32_t metric, label_set;
    double scale, carry;
};

bool speedscope_detect(const json_t *root)
{
    return json_is_array(json_object_get(root, "profiles")) && json_object_get(root, "shared");
}

static bool choose_metric(struct speedscope_reader *reader, const char *unit, struct error *error)
{
    static const struct {
        const char *unit, *metric, *base_unit;
        double scale;
    } units[] = {
        { "nanoseconds", METRIC_TIME, UNIT_NANOSECONDS, 1 },
        { "microseconds", METRIC_TIME, UNIT_NANOSECONDS, 1e3 },
        { "milliseconds", METRIC_TIME, UNIT_NANOSECONDS, 1e6 },
        { "seconds", METRIC_TIME, UNIT_NANOSECONDS, 1e9 },
        { "bytes", "space", UNIT_BYTES, 1 },
        { "none", METRIC_SAMPLES, UNIT_COUNT, 1 },
    };
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (!text_equal(unit, units[i].unit))
            continue;
        int known = profile_find_metric(reader->profile, units[i].metric);
        reader->metric =
            known >= 0 ? (uint32_t)known
                       : profile_add_metric(reader->profile, units[i].metric, units[i].base_unit);
        reader->scale = units[i].scale;
        return true;
    }
    return error_set(error, "its unit `%.40s` is none of speedscope's", unit);
}

static bool add_value(struct speedscope_reader *reader, uint32_t stack, int64_t value,
                      struct error *error)
{
    struct profile *profile = reader->profile;
    if (!add_within_range(&reader->total, value))
        return error_set(error, OUT_OF_RANGE);
    profile_values(profile, profile_sample(profile, stack, reader->label_set))[reader->metric] +=
        value;
    return true;
}

static bool add_weight(struct speedscope_reader *reader, uint32_t stack, double weight,
                       struct error *error)
{
    weight *= reader->scale;
    if (!(fabs(weight) < 0x1p62))
        return error_set(error, OUT_OF_RANGE);
    int64_t value = round_with_carry(weight, &reader->carry);
    // Nobody misses a part of a nanosecond.
    reader->rounded |= (double)value != weight &&
                       (int)reader->metric != profile_find_metric(reader->profile, METRIC_TIME);
    return add_value(reader, stack, value, error);
}

static bool find_location(const struct speedscope_reader *reader, const json_t *frame,
                          uint32_t *location, struct error *error)
{
    uint64_t index;
    if (!json_index(frame, reader->locations.len, &index))
        return error_set(error, "it refers to a frame that is not in the file");
    *location = reader->locations.items[index];
    return true;
}

static bool check_depth(size_t depth, struct error *error)
{
    return depth <= PROFILE_MAX_DEPTH ||
           error_set(error, "a stack is deeper than the limit of %d frames", PROFILE_MAX_DEPTH);
}

static bool read_sampled(struct speedscope_reader *reader, const json_t *thread,
                         struct error *error)
{
    const json_t *samples = json_object_get(thread, "samples");
    const json_t *weights = json_object_get(thread, "weights");
    if (!json_is_array(samples) || json_array_size(samples) != json_array_size(weights))
        return error_set(error, "it does not have one weight for each sample");
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *frames = json_array_get(samples, i), *weight = json_array_get(weights, i);
        if (!json_is_array(frames) || !json_is_number(weight))
            return error_set(error, "sample %zu is no list of frames with a number for a weight",
                             i);
        if (!check_depth(json_array_size(frames), error))
            return false;
        uint32_t stack = 0, location;
        for (size_t depth = 0; depth < json_array_size(frames); depth++) {
            if (!find_location(reader, json_array_get(frames, depth), &location, error))
                return false;
            stack = profile_stack(reader->profile, stack, location);
        }
        bool is_exact = json_is_integer(weight) && reader->scale == 1;
        if (is_exact ? !add_value(reader, stack, json_integer_value(weight), error)
                     : !add_weight(reader, stack, json_number_value(weight), error))
            return false;
    }
    return true;
}

static bool read_evented(struct speedscope_reader *reader, const json_t *thread,
                         struct error *error)
{
    const json_t *events = json_object_get(thread, "events");
    uint32_t stack = 0, location;
    size_t depth = 0;
    double last = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i), *at = json_object_get(event, "at");
        double now = json_number_value(at);
        if (!json_is_number(at) || (i && now < last))
            return error_set(error, "event %zu has no time, or is out of order", i);
        if (!find_location(reader, json_object_get(event, "frame"), &location, error) ||
            (stack && now > last && !add_weight(reader, stack, now - last, error)))
            return false;
        last = now;
        struct stack top = reader->profile->stacks.items[stack];
        bool opens = text_equal(json_text_of(event, "type"), "O");
        if (!opens && (!text_equal(json_text_of(event, "type"), "C") || top.location != location))
            return error_set(error, "event %zu neither opens a frame nor closes the innermost", i);
        stack = opens ? profile_stack(reader->profile, stack, location) : top.parent;
        if (!check_depth(opens ? ++depth : --depth, error))
            return false;
    }
    return !stack || error_set(error, "a frame is never closed");
}

static bool read_thread(struct speedscope_reader *reader, const json_t *thread, bool is_one_of_many,
                        struct error *error)
{
    struct profile *profile = reader->profile;
    struct label label = { .key = profile_string(profile, LABEL_THREAD) };
    label.text = profile_string(profile, json_text_of(thread, "name"));
    reader->label_set = profile_label_set(profile, &label, is_one_of_many && label.text);
    reader->carry = 0;
    const char *type = json_text_of(thread, "type");
    if (!choose_metric(reader, json_text_of(thread, "unit"), error))
        return false;
    if (text_equal(type, "sampled"))
        return read_sampled(reader, thread, error);
    return text_equal(type, "evented") ? read_evented(reader, thread, error)
                                       : error_set(error, "it is neither sampled nor evented");
}

bool speedscope_read(const json_t *root, const char *name, struct profile *profile,
                     struct error *error)
{
    struct speedscope_reader reader = { .profile = profile };
    const json_t *frames = json_object_get(json_object_get(root, "shared"), "frames");
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);
        struct function function = { .name = profile_string(profile, json_text_of(frame, "name")) };
        function.file = profile_string(profile, json_text_of(frame, "file"));
        uint64_t line;
        bool has_line = json_index(json_object_get(frame, "line"), UINT32_MAX, &line);
        vec_push(&reader.locations,
                 named_location(profile, function, has_line ? (uint32_t)line : 0, 0));
    }
    const json_t *threads = json_object_get(root, "profiles");
    size_t count = json_array_size(threads);
    bool ok = count || error_set(error, "the speedscope file holds no profiles");
    for (size_t i = 0; ok && i < count; i++)
        ok = read_thread(&reader, json_array_get(threads, i), count > 1, error) ||
             error_wrap(error, "damaged speedscope profile %zu", i + 1);
    vec_free(&reader.locations);
    if (reader.rounded)
        report_rounding(profile, name);
    profile->default_metric = ok ? profile->metrics.items[0].name : 0;
    profile_set_fact(profile, FACT_FORMAT, "speedscope");
    return ok;
}
