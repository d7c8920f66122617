// The hot floating-point loops of each listed function, and their text and JSON.
#include "base/text.h"
#include "report/annotated.h"
#include "report/listing_parts.h"

#include <inttypes.h>

enum {
    LEAST_SHARE_DIVISOR = 10 // of the function's cum
};

static void add_loops(struct listed_function *function, uint32_t number,
                      const struct selection *selection, struct disassembler *disassembler,
                      const uint32_t *function_of_frame, const int64_t *at_location)
{
    size_t count = selection->profile->locations.len;
    AUTO_FREE int64_t *values = xcalloc(count, sizeof *values);
    AUTO_FREE uint32_t *loop_of_location = xcalloc(count, sizeof *loop_of_location);
    for (size_t id = 1; id < selection->frames.len; id++) {
        uint32_t location = selection->frames.items[id].location;
        values[location] =
            function_of_frame[id] == number ? at_location[location] : values[location];
    }
    AUTO_VEC hot_loop_vec loops =
        hot_loops_find(selection->profile, disassembler, values,
                       MAX(function->cum / LEAST_SHARE_DIVISOR, 1), loop_of_location);
    vec_for_each (loop, &loops)
        vec_push(&function->loops, (struct listed_loop){ *loop, UINT32_MAX, 0 });
    for (size_t id = 1; id < selection->frames.len; id++) {
        const struct frame *frame = &selection->frames.items[id];
        if (function_of_frame[id] != number || !loop_of_location[frame->location] || !frame->line)
            continue;
        struct listed_loop *listed = &function->loops.items[loop_of_location[frame->location] - 1];
        listed->first_line = MIN(listed->first_line, frame->line);
        listed->last_line = MAX(listed->last_line, frame->line);
    }
    vec_for_each (listed, &function->loops)
        listed->first_line = MIN(listed->first_line, listed->last_line);
}

void listing_add_loops(struct listing *listing, struct disassembler *disassembler,
                       const uint32_t *function_of_frame)
{
    const struct selection *selection = listing->selection;
    const struct profile *profile = selection->profile;
    if (!selection->cause_of_set)
        return;
    AUTO_FREE int64_t *at_location = xcalloc(profile->locations.len, sizeof *at_location);
    int64_t total = 0;
    vec_for_each (entry, &selection->entries) {
        struct sample sample = profile->samples.items[entry->sample];
        if (selection->cause_of_set[sample.label_set] != CAUSE_COMPUTING)
            continue;
        // A difference has no loops to speak of.
        if (entry->value < 0 || __builtin_add_overflow(total, entry->value, &total))
            return;
        at_location[profile->stacks.items[sample.stack].location] += entry->value;
    }
    for (uint32_t i = 0; i < listing->functions.len; i++)
        if (listing->functions.items[i].cum >= total / 100)
            add_loops(&listing->functions.items[i], i + 1, selection, disassembler,
                      function_of_frame, at_location);
}

const char *loop_remark(enum loop_shape shape)
{
    static const char *const remarks[LOOP_SHAPES] = {
        [LOOP_VECTORIZED] = "",
        [LOOP_SUM] = " It only accumulates, which vectors can do.",
        [LOOP_INDEPENDENT] = " Its iterations look independent.",
        [LOOP_RECURRENCE] = " Each iteration needs an earlier one's result.",
        [LOOP_IN_MEMORY] = " Its sum is kept in memory, as volatile or unoptimized code does.",
        [LOOP_CALLING] = " It calls a function.",
        [LOOP_BRANCHING] = " It branches on its data, or holds another loop.",
        [LOOP_SCATTERED] = " It does not go through memory in order.",
        [LOOP_SHORT] = " It ends after few iterations.",
    };
    return remarks[shape];
}

void print_loops(const struct terminal *terminal, const struct selection *selection,
                 const struct listed_function *function, bool by_address)
{
    struct scale scale = scale_for(selection->unit, selection->total);
    vec_for_each (listed, &function->loops) {
        AUTO_VEC buffer text = { 0 };
        if (by_address || !listed->last_line)
            buffer_printf(&text, "%" PRIx64 "-%" PRIx64, listed->loop.low, listed->loop.high);
        else if (listed->first_line == listed->last_line)
            buffer_printf(&text, "line %" PRIu32, listed->first_line);
        else
            buffer_printf(&text, "lines %" PRIu32 "-%" PRIu32, listed->first_line,
                          listed->last_line);
        buffer_printf(&text, " takes %s, and has ", scale_format(&scale, listed->loop.value).text);
        hot_loop_describe(selection->profile, &listed->loop, &text);
        terminal_line(terminal, STYLE_PLAIN, "The loop at %s.%s", buffer_text(&text),
                      loop_remark(listed->loop.shape));
    }
}

static json_t *loop_json(const struct listed_function *function, const struct listed_loop *listed)
{
    const struct hot_loop *loop = &listed->loop;
    json_t *mix = json_object();
    for (size_t part = 0; part < MIX_PARTS; part++) {
        AUTO_FREE char *key = xstrdup(mix_part_names[part]);
        for (char *space; (space = strchr(key, ' '));)
            *space = '_';
        json_object_set_new(mix, key, json_integer(loop->mix[part]));
    }
    return json_pack("{so so sI sI sI ss sI so sI sb}", "name", json_text(function->frame.name),
                     "file", json_text(function->frame.file), "first_line",
                     (json_int_t)listed->first_line, "last_line", (json_int_t)listed->last_line,
                     "value", (json_int_t)loop->value, "shape", loop_shape_names[loop->shape],
                     "instructions", (json_int_t)loop->instructions, "mix", mix, "vector_bits",
                     (json_int_t)loop->vector_bits, "scalable", loop->is_scalable);
}

json_t *listing_loops_json(const struct listing *listing)
{
    json_t *loops = json_array();
    vec_for_each (function, &listing->functions)
        vec_for_each (listed, &function->loops)
            json_array_append_new(loops, loop_json(function, listed));
    return json_pack("{so sI}", "loops", loops, "cpu_vector_bits",
                     (json_int_t)profile_vector_bits(listing->selection->profile));
}
