// Streams a pprof file's samples into the stack tree, once its tables are read.
#include "formats/pprof_fields.h"
#include "formats/pprof_reader.h"
#include "os/large_table.h"

// The previous sample. Its neighbour mostly has the same callers and labels.
struct sample_state {
    u64_vec ids, values;
    VEC(struct path_step {
        uint64_t id;
        uint32_t stack;
    }) path; // from the root
    struct cursor label_bytes;
    uint32_t label_set;
    struct id_table index; // of all the samples that another may equal
};

static uint32_t intern_stack(struct pprof_reader *reader, struct sample_state *state)
{
    size_t depth = state->ids.len, level = 0;
    if (!reader_expect(reader, depth <= PROFILE_MAX_DEPTH,
                       "a stack is deeper than the limit of 1,048,576 frames"))
        return 0;
    vec_reserve(&state->path, depth);
    struct path_step *path = state->path.items;
    const uint64_t *ids = state->ids.items;
    for (size_t known = MIN(depth, state->path.len);
         level < known && path[level].id == ids[depth - 1 - level];)
        level++;
    uint32_t stack = level ? path[level - 1].stack : 0;
    for (; level < depth; level++) {
        uint64_t id = ids[depth - 1 - level];
        uint32_t location = id_map_find(&reader->locations, id);
        reader_expect(reader, location, "a sample refers to a location that is not in the file");
        stack = profile_stack(reader->profile, stack, location);
        path[level] = (struct path_step){ id, stack };
    }
    state->path.len = depth;
    return stack;
}

static uint32_t intern_labels(struct pprof_reader *reader, struct sample_state *state,
                              struct cursor bytes)
{
    if (!bytes.left)
        return 0;
    if (bytes.left != state->label_bytes.left ||
        memcmp(bytes.at, state->label_bytes.at, bytes.left) != 0) {
        state->label_bytes = bytes;
        state->label_set = reader_label_set(reader, bytes, 3);
    }
    return state->label_set;
}

// `placed` is NULL unless the stack is known already.
static void read_sample(struct pprof_reader *reader, struct sample_state *state,
                        struct cursor message, union placed_sample *placed)
{
    struct profile *profile = reader->profile;
    struct cursor labels = { 0 }, rest = message;
    state->ids.len = state->values.len = 0;
    for (struct pb_field field; pb_next(&message, &field); rest = message) {
        if (field.number == 2 || (field.number == 1 && !placed))
            reader_expect_whole(
                reader, pb_read_numbers(&field, field.number == 1 ? &state->ids : &state->values));
        else if (field.number == 3 && !labels.left)
            labels = rest;
    }
    reader_expect_whole(reader, !message.bad);
    if (!reader_expect(reader, state->values.len == profile->metrics.len,
                       "a sample does not have one value for each sample type"))
        return;
    uint32_t stack = placed ? placed->stack : intern_stack(reader, state);
    uint32_t label_set = intern_labels(reader, state, labels);
    size_t known = profile->samples.len;
    uint32_t sample = placed && placed->is_alone
                          ? profile_new_sample(profile, stack, label_set)
                          : profile_sample_among(profile, &state->index, stack, label_set);
    if (placed)
        *placed = (union placed_sample){ .sample = sample, .is_first = sample == known };
    int64_t *values = profile_values(profile, sample);
    for (size_t i = 0; i < state->values.len; i++)
        values[i] = value_sum(values[i], (int64_t)state->values.items[i]);
    if (reader->version)
        vec_push(&reader->samples, sample);
}

// Gives the profile the placement's order, without the samples that repeat one.
static void take_order(struct profile *profile, struct placement *placement, size_t count)
{
    uint32_t *order = placement->order;
    for (size_t i = 0, kept = 0; profile->samples.len < count && i < count; i++)
        if (placement->samples[order[i]].is_first)
            order[kept++] = placement->samples[order[i]].sample;
    profile->sample_order.items = order;
    profile->sample_order.len = profile->sample_order.cap = profile->samples.len;
    placement->order = NULL;
}

static void take_stacks(struct profile *profile, struct placement *placement)
{
    free(profile->stacks.items);
    profile->stacks.items = placement->stacks.items;
    profile->stacks.len = placement->stacks.len;
    profile->stacks.cap = placement->stacks.cap;
    placement->stacks = (stack_vec){ 0 };
    profile_release_indices(profile);
}

const uint8_t *reader_samples(struct pprof_reader *reader, struct bytes data, size_t count,
                              struct placement *placement)
{
    struct profile *profile = reader->profile;
    union placed_sample *placed = placement->samples;
    if (placed) {
        take_stacks(profile, placement);
        table_reserve(&profile->samples, count);
        // A value takes at least a byte of the file.
        table_reserve(&profile->values, MIN(count * profile->metrics.len, data.size));
        table_fault_ahead(profile->values.items, profile->values.cap * sizeof(int64_t));
    }
    struct sample_state state = { 0 };
    struct cursor file = cursor_over(data);
    struct pb_field field = { 0 };
    for (size_t record = 0; !reader->problem && pb_next(&file, &field);)
        if (field.number == PPROF_SAMPLE)
            read_sample(reader, &state, field.body, placed ? &placed[record++] : NULL);
    if (placed && !reader->problem)
        take_order(profile, placement, count);
    vec_free(&state.ids);
    vec_free(&state.values);
    vec_free(&state.path);
    id_table_deinit(&state.index);
    return reader->problem ? field.body.at : NULL;
}
