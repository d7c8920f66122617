// The .cpuprofile of Chrome and `node --cpu-prof`: a tree of nodes, and for each sample its node
// and the microseconds since the sample before. Older files nest the nodes under "head", and list
// times.
#include "base/text.h"
#include "base/windows_path.h"
#include "formats/json_fields.h"
#include "formats/lines.h"
#include "formats/named_code.h"
#include "formats/readers.h"

#include <math.h>

enum {
    SAMPLES,
    TIME
};

struct tree_node {
    const json_t *json;
    uint32_t parent; // an index plus one
    uint32_t stack, depth;
    bool has_stack;
};

struct timed_sample {
    int64_t time_ns;
    uint32_t sample, order;
};

struct cpuprofile_reader {
    struct profile *profile;
    VEC(struct tree_node) nodes;
    struct u64_map by_id; // an index plus one
    bool is_nested;
};

bool cpuprofile_detect(const json_t *root)
{
    return (json_is_array(json_object_get(root, "nodes")) && json_object_get(root, "startTime")) ||
           json_object_get(json_object_get(root, "head"), "hitCount");
}

// The node's index plus one, or 0.
static uint32_t find_node(const struct cpuprofile_reader *reader, const json_t *id)
{
    uint64_t key;
    const uint64_t *place =
        json_index(id, INT64_MAX, &key) ? u64_map_find(&reader->by_id, key) : NULL;
    return place ? (uint32_t)*place : 0;
}

static bool list_nodes(struct cpuprofile_reader *reader, const json_t *root, struct error *error)
{
    const json_t *listed = json_object_get(root, "nodes");
    reader->is_nested = !json_is_array(listed);
    if (reader->is_nested)
        vec_push(&reader->nodes, (struct tree_node){ .json = json_object_get(root, "head") });
    for (size_t i = 0; i < json_array_size(listed); i++)
        vec_push(&reader->nodes, (struct tree_node){ .json = json_array_get(listed, i) });
    for (uint32_t i = 0; i < reader->nodes.len; i++) {
        const json_t *node = reader->nodes.items[i].json;
        const json_t *children = reader->is_nested ? json_object_get(node, "children") : NULL;
        uint64_t id;
        if (json_index(json_object_get(node, "id"), INT64_MAX, &id))
            *u64_map_slot(&reader->by_id, id) = i + 1;
        for (size_t child = 0; child < json_array_size(children); child++)
            vec_push(&reader->nodes, (struct tree_node){ .json = json_array_get(children, child),
                                                         .parent = i + 1 });
    }
    for (uint32_t i = 0; !reader->is_nested && i < reader->nodes.len; i++) {
        struct tree_node *node = &reader->nodes.items[i];
        const json_t *children = json_object_get(node->json, "children");
        if (!node->parent)
            node->parent = find_node(reader, json_object_get(node->json, "parent"));
        for (size_t child = 0; child < json_array_size(children); child++) {
            uint32_t place = find_node(reader, json_array_get(children, child));
            if (!place)
                return error_set(error, "a node's child is not in the file");
            reader->nodes.items[place - 1].parent = i + 1;
        }
    }
    return true;
}

// 0 for the tree's root, which is no function.
static uint32_t location_of(const struct cpuprofile_reader *reader, const struct tree_node *node)
{
    struct profile *profile = reader->profile;
    const json_t *frame = json_object_get(node->json, "callFrame");
    bool counts_from_0 = frame;
    frame = frame ? frame : node->json;
    const char *name = json_text_of(frame, "functionName"), *file = json_text_of(frame, "url");
    if (!node->parent && text_equal(name, "(root)"))
        return 0;
    file += text_starts_with(file, "file://") ? strlen("file://") : 0;
    file += *file == '/' && path_has_drive(file + 1);
    struct function function = { .file = profile_string(profile, file) };
    uint64_t line;
    if (json_index(json_object_get(frame, "lineNumber"), INT32_MAX, &line))
        function.start_line = (uint32_t)line + counts_from_0;
    // Rows go by name, and a program has many functions with none.
    AUTO_FREE char *placed =
        xasprintf("(anonymous)@%s:%u", path_basename(file), function.start_line);
    function.name = profile_string(profile, *name ? name : *file ? placed : "(anonymous)");
    return named_location(profile, function, function.start_line, 0);
}

static bool find_stacks(struct cpuprofile_reader *reader, struct error *error)
{
    struct tree_node *nodes = reader->nodes.items;
    AUTO_VEC u32_vec path = { 0 };
    for (uint32_t i = 0; i < reader->nodes.len; i++) {
        for (uint32_t at = i + 1; at && !nodes[at - 1].has_stack; at = nodes[at - 1].parent) {
            if (path.len == reader->nodes.len)
                return error_set(error, "a node is its own ancestor");
            vec_push(&path, at - 1);
        }
        while (path.len) {
            struct tree_node *node = &nodes[path.items[--path.len]];
            struct tree_node parent =
                node->parent ? nodes[node->parent - 1] : (struct tree_node){ 0 };
            uint32_t location = location_of(reader, node);
            node->stack = location ? profile_stack(reader->profile, parent.stack, location) : 0;
            node->depth = parent.depth + !!location;
            node->has_stack = true;
            if (node->depth > PROFILE_MAX_DEPTH)
                return error_set(error, "a stack is deeper than the limit of %d frames",
                                 PROFILE_MAX_DEPTH);
        }
    }
    return true;
}

static int64_t nanoseconds(double microseconds)
{
    return llround(MAX(MIN(microseconds * 1e3, 0x1p60), -0x1p60));
}

static int compare_times(const void *left, const void *right)
{
    const struct timed_sample *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

// As in DevTools, a sample lasts until the next in time, and the last for the mean of the others.
static bool read_samples(struct cpuprofile_reader *reader, const json_t *samples,
                         const json_t *times, struct error *error)
{
    struct profile *profile = reader->profile;
    AUTO_VEC VEC(struct timed_sample) timed = { 0 };
    double now = 0;
    for (uint32_t i = 0; i < json_array_size(samples); i++) {
        uint32_t place = find_node(reader, json_array_get(samples, i));
        if (!place || !json_is_number(json_array_get(times, i)))
            return error_set(error, "sample %u has no node or no time", i);
        double given = json_number_value(json_array_get(times, i));
        now = reader->is_nested ? given : now + given;
        if (!isfinite(now))
            return error_set(error, "sample %u has no finite time", i);
        uint32_t sample = profile_sample(profile, reader->nodes.items[place - 1].stack, 0);
        vec_push(&timed, (struct timed_sample){ nanoseconds(now), sample, i });
    }
    vec_sort(&timed, compare_times);
    int64_t first = timed.items[0].time_ns, span = vec_last(&timed).time_ns - first;
    profile->period = timed.len > 1 ? span / (int64_t)(timed.len - 1) : 0;
    profile->duration_ns = span + profile->period;
    for (size_t i = 0; i < timed.len; i++) {
        const struct timed_sample *one = &timed.items[i];
        int64_t lasted = i + 1 < timed.len ? one[1].time_ns - one->time_ns : profile->period;
        profile_add_timed(profile, one->sample, SAMPLES, 1, one->time_ns - first, 0);
        profile_add_timed(profile, one->sample, TIME, lasted, one->time_ns - first, lasted);
    }
    return true;
}

// A profile may have only each node's count of samples, which then share the time evenly.
static bool read_counts(struct cpuprofile_reader *reader, const json_t *root, struct error *error)
{
    struct profile *profile = reader->profile;
    int64_t total = 0;
    vec_for_each (node, &reader->nodes) {
        uint64_t count;
        if (!json_index(json_object_get(node->json, "hitCount"), INT64_MAX, &count) || !count)
            continue;
        if (!add_within_range(&total, (int64_t)count))
            return error_set(error, OUT_OF_RANGE);
        profile_values(profile, profile_sample(profile, node->stack, 0))[SAMPLES] += (int64_t)count;
    }
    double lasted = json_number_value(json_object_get(root, "endTime")) -
                    json_number_value(json_object_get(root, "startTime"));
    profile->duration_ns = nanoseconds(MAX(lasted, 0) * (reader->is_nested ? 1e6 : 1));
    profile->period = total ? profile->duration_ns / total : 0;
    for (uint32_t id = 0; id < profile->samples.len; id++)
        profile_values(profile, id)[TIME] = profile_values(profile, id)[SAMPLES] * profile->period;
    return true;
}

bool cpuprofile_read(const json_t *root, const char *name __attribute__((unused)),
                     struct profile *profile, struct error *error)
{
    struct cpuprofile_reader reader = { .profile = profile };
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    profile_add_metric(profile, METRIC_TIME, UNIT_NANOSECONDS);
    profile->period_type = profile->metrics.items[TIME];
    profile_set_fact(profile, FACT_FORMAT, "cpuprofile");
    bool ok = list_nodes(&reader, root, error) && find_stacks(&reader, error);
    const json_t *samples = json_object_get(root, "samples");
    const json_t *times = json_object_get(root, reader.is_nested ? "timestamps" : "timeDeltas");
    ok = ok && (json_array_size(samples) && times ? read_samples(&reader, samples, times, error)
                                                  : read_counts(&reader, root, error));
    vec_free(&reader.nodes);
    u64_map_deinit(&reader.by_id);
    return ok || error_wrap(error, "damaged .cpuprofile");
}
