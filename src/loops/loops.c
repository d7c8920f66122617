// A loop is the shortest cycle through a sampled instruction.
#include "loops/loops.h"

#include "base/text.h"
#include "loops/dependence.h"

enum {
    MOST_TRIES = 16, // for one stretch of code
    MOST_STRETCHES = 64,
    LONGEST_APPROACH = 4096,
};

const char *const loop_shape_names[LOOP_SHAPES] = { "vectorized", "sum",       "independent",
                                                    "recurrence", "in-memory", "calling",
                                                    "branching",  "scattered", "short" };
const char *const mix_part_names[MIX_PARTS] = {
    "scalar arithmetic", "vector arithmetic", "divisions", "loads", "stores", "bounds checks"
};

// The samples of one stretch of code. Its tables are by instruction.
struct survey {
    struct flow flow;
    int64_t *values;
    uint32_t *locations; // one of those at it
    bool *is_taken;      // by a cycle that was tried
};

static void survey_deinit(struct survey *survey)
{
    flow_deinit(&survey->flow);
    free(survey->values);
    free(survey->locations);
    free(survey->is_taken);
}

static bool is_in(const u32_vec *body, uint32_t instruction)
{
    vec_for_each (at, body)
        if (*at == instruction)
            return true;
    return false;
}

// Where a branch of the body goes when it leaves the cycle's way, or FLOW_NONE.
static uint32_t side_exit(const struct flow *flow, const u32_vec *body, size_t i)
{
    uint32_t at = body->items[i], next = body->items[(i + 1) % body->len];
    if (flow->operations[at].kind != OPERATION_BRANCH)
        return FLOW_NONE;
    return flow_next(flow, at, flow_next(flow, at, 0) == next);
}

static void count_mix(const struct flow *flow, const u32_vec *body, struct hot_loop *loop)
{
    for (size_t i = 0; i < body->len; i++) {
        const struct operation *operation = &flow->operations[body->items[i]];
        bool loads = false;
        for (size_t input = 0; input < OPERATION_INPUTS; input++)
            loads |= operation->inputs[input].kind == OPERAND_MEMORY;
        loop->mix[MIX_LOADS] += loads;
        loop->mix[MIX_STORES] += operation->result.kind == OPERAND_MEMORY;
        loop->mix[MIX_DIVISIONS] += operation->kind == OPERATION_DIVIDE;
        if (operation_is_arithmetic(operation) && operation->float_bits) {
            loop->mix[operation->vector_bits ? MIX_VECTOR : MIX_SCALAR] +=
                operation->kind != OPERATION_DIVIDE;
            loop->float_bits = MAX(loop->float_bits, operation->float_bits);
            loop->vector_bits = MAX(loop->vector_bits, operation->vector_bits);
            loop->is_scalable |= operation->is_scalable;
        }
        uint32_t exit = side_exit(flow, body, i);
        if (exit != FLOW_NONE && flow->fails_bounds[exit])
            loop->mix[MIX_BOUNDS_CHECKS] += operation->inputs[0].kind ? 1 : 2;
    }
}

// The samples of the code that no backward branch spans, which runs once for each call.
static int64_t value_outside_loops(const struct survey *survey, bool *is_counted)
{
    int64_t value = 0;
    uint32_t loop_start = FLOW_NONE;
    for (uint32_t i = survey->flow.count; i--;) {
        loop_start = MIN(loop_start, survey->flow.targets[i]);
        if (i < loop_start && !is_counted[i]) {
            value += survey->values[i];
            is_counted[i] = true;
        }
    }
    return value;
}

// Those, and the samples of the shortest way by which each exit comes back, as in an outer loop.
static int64_t value_around(const struct survey *survey, const u32_vec *body)
{
    AUTO_FREE bool *is_counted = xcalloc(survey->flow.count, 1);
    vec_for_each (at, body)
        is_counted[*at] = true;
    int64_t value = value_outside_loops(survey, is_counted);
    for (size_t i = 0; i < body->len; i++) {
        uint32_t exit = side_exit(&survey->flow, body, i);
        if (exit == FLOW_NONE || survey->flow.is_doomed[exit])
            continue;
        AUTO_VEC u32_vec way = flow_path(&survey->flow, exit, body->items[0], LONGEST_APPROACH);
        vec_for_each (at, &way) {
            value += is_counted[*at] ? 0 : survey->values[*at];
            is_counted[*at] = true;
        }
    }
    return value;
}

// Turns the body to begin where the function's start first meets it, and returns the way there.
static u32_vec approach(const struct flow *flow, u32_vec *body)
{
    u32_vec way = flow_path(flow, 0, body->items[0], LONGEST_APPROACH);
    for (size_t i = 0; i < way.len; i++) {
        if (!is_in(body, way.items[i]))
            continue;
        while (body->items[0] != way.items[i]) {
            vec_push(body, body->items[0]);
            vec_splice(body, 0, 1, 0);
        }
        way.len = i;
    }
    return way;
}

static enum loop_shape judge(const struct survey *survey, u32_vec *body,
                             const struct hot_loop *loop)
{
    const struct flow *flow = &survey->flow;
    if (loop->vector_bits)
        return LOOP_VECTORIZED;
    bool is_nested = false;
    for (size_t i = 0; i < body->len; i++) {
        if (flow->operations[body->items[i]].kind == OPERATION_CALL)
            return LOOP_CALLING;
        is_nested |= is_in(body, side_exit(flow, body, i));
    }
    AUTO_VEC u32_vec way = approach(flow, body);
    enum loop_shape shape = is_nested ? LOOP_BRANCHING : dependence_judge(flow, &way, body);
    bool could_gain = shape == LOOP_SUM || shape == LOOP_INDEPENDENT;
    return could_gain && value_around(survey, body) > loop->value / 4 ? LOOP_SHORT : shape;
}

static uint32_t hottest_untaken(const struct survey *survey)
{
    uint32_t hottest = FLOW_NONE;
    for (uint32_t i = 0; i < survey->flow.count; i++)
        if (!survey->is_taken[i] &&
            survey->values[i] > (hottest == FLOW_NONE ? 0 : survey->values[hottest]))
            hottest = i;
    return hottest;
}

static uint32_t hottest_arithmetic(const struct survey *survey, const u32_vec *body)
{
    uint32_t location = 0;
    int64_t most = 0;
    vec_for_each (at, body) {
        if (survey->flow.operations[*at].float_bits && survey->values[*at] > most) {
            most = survey->values[*at];
            location = survey->locations[*at];
        }
    }
    return location;
}

// `owners` gets, by location, the hottest location of its loop.
static void find_in_stretch(struct survey *survey, int64_t least, hot_loop_vec *loops,
                            uint32_t *owners)
{
    const struct instruction *instructions = survey->flow.code->instructions.items;
    uint32_t start;
    for (int tries = 0; tries < MOST_TRIES && (start = hottest_untaken(survey)) != FLOW_NONE;
         tries++) {
        AUTO_VEC u32_vec body = flow_path(&survey->flow, start, start, LONGEST_LOOP);
        struct hot_loop loop = { .location = survey->locations[start],
                                 .low = UINT64_MAX,
                                 .decoder = survey->flow.code->decoder,
                                 .instructions = (uint32_t)body.len };
        bool overlaps = false;
        vec_for_each (at, &body) {
            overlaps |= survey->is_taken[*at];
            survey->is_taken[*at] = true;
            loop.value += survey->values[*at];
            loop.low = MIN(loop.low, instructions[*at].address);
            loop.high = MAX(loop.high, instructions[*at].address);
        }
        survey->is_taken[start] = true;
        count_mix(&survey->flow, &body, &loop);
        if (overlaps || !loop.float_bits || loop.value < least)
            continue;
        loop.arithmetic = hottest_arithmetic(survey, &body);
        loop.shape = judge(survey, &body, &loop);
        vec_push(loops, loop);
        vec_for_each (at, &body)
            owners[survey->locations[*at]] = loop.location;
    }
}

// Moves the values of the stretch's locations into the survey.
static struct survey survey_stretch(const struct profile *profile, const struct disassembly *code,
                                    int64_t *values)
{
    size_t count = code->instructions.len;
    struct survey survey = { flow_create(code), xcalloc(count, sizeof(int64_t)),
                             xcalloc(count, sizeof(uint32_t)), xcalloc(count, 1) };
    for (uint32_t id = 1; id < profile->locations.len; id++) {
        const struct location *location = &profile->locations.items[id];
        ptrdiff_t index = values[id] > 0 && location->mapping == code->mapping
                              ? disassembly_find(code, location->address)
                              : -1;
        if (index >= 0) {
            survey.values[index] += values[id];
            survey.locations[index] = id;
            values[id] = 0;
        }
    }
    return survey;
}

static uint32_t function_of(const struct profile *profile, uint32_t location)
{
    uint32_t count = profile->locations.items[location].line_count;
    return count ? profile_lines(profile, location)[count - 1].function : 0;
}

// Disassembling may read a binary, so it is kept for the functions that could hold such a loop.
static int64_t *values_in_hot_functions(const struct profile *profile, const int64_t *values,
                                        int64_t least)
{
    AUTO_FREE int64_t *sums = xcalloc(profile->functions.len, sizeof *sums);
    int64_t *kept = xcalloc(profile->locations.len, sizeof *kept);
    for (uint32_t id = 1; id < profile->locations.len; id++)
        sums[function_of(profile, id)] += values[id];
    for (uint32_t id = 1; id < profile->locations.len; id++)
        kept[id] = sums[function_of(profile, id)] >= least ? values[id] : 0;
    return kept;
}

static int larger_first(const void *left, const void *right)
{
    const struct hot_loop *a = left, *b = right;
    return COMPARE(b->value, a->value) ?: COMPARE(a->location, b->location);
}

hot_loop_vec hot_loops_find(const struct profile *profile, struct disassembler *disassembler,
                            const int64_t *values, int64_t least, uint32_t *loop_of_location)
{
    hot_loop_vec loops = { 0 };
    size_t count = profile->locations.len;
    AUTO_FREE int64_t *left = values_in_hot_functions(profile, values, least);
    AUTO_FREE uint32_t *owners = xcalloc(count, sizeof *owners);
    for (int stretches = 0; stretches < MOST_STRETCHES; stretches++) {
        uint32_t hottest = 0;
        for (uint32_t id = 1; id < count; id++)
            hottest = left[id] > left[hottest] ? id : hottest;
        if (!hottest)
            break;
        struct error unused;
        const struct disassembly *code = disassembler_at(disassembler, hottest, &unused);
        if (code) {
            CLEANUP(survey_deinit) struct survey survey = survey_stretch(profile, code, left);
            find_in_stretch(&survey, least, &loops, owners);
        }
        left[hottest] = 0;
    }
    vec_for_each (loop, &loops)
        if (loop->is_scalable)
            loop->vector_bits = MAX(loop->vector_bits, profile_vector_bits(profile));
    vec_sort(&loops, larger_first);
    for (uint32_t id = 1; loop_of_location && id < count; id++)
        for (uint32_t i = 0; owners[id] && i < loops.len; i++)
            loop_of_location[id] =
                loops.items[i].location == owners[id] ? i + 1 : loop_of_location[id];
    return loops;
}

unsigned profile_vector_bits(const struct profile *profile)
{
    int64_t bits;
    bool is_known = text_parse_i64(profile_fact(profile, FACT_VECTOR_BITS) ?: "", &bits);
    return is_known && bits > 0 && bits <= UINT16_MAX ? (unsigned)bits : 0;
}

void hot_loop_describe(const struct profile *profile, const struct hot_loop *loop, buffer *out)
{
    buffer_printf(out, "%u instructions", loop->instructions);
    const char *separator = ": ";
    for (size_t part = 0; part < MIX_PARTS; part++) {
        if (loop->mix[part]) {
            buffer_printf(out, "%s%s %.0f%%", separator, mix_part_names[part],
                          100.0 * loop->mix[part] / loop->instructions);
            separator = ", ";
        }
    }
    if (loop->is_scalable) {
        buffer_add_text(out, "; scalable vectors");
        if (profile_vector_bits(profile))
            buffer_printf(out, ", of %u bits on this CPU", loop->vector_bits);
        return;
    }
    if (loop->vector_bits)
        buffer_printf(out, "; vectors of %u bits", loop->vector_bits);
    else
        buffer_add_text(out, "; no vectors");
    if (profile_vector_bits(profile))
        buffer_printf(out, ", where the CPU has %u%s", profile_vector_bits(profile),
                      loop->vector_bits ? "" : " bits");
}
