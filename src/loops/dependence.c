// The loop is run for some iterations on made-up values: what is unknown is a hash, and the
// arithmetic of addresses is exact. So a load meets the store of an earlier iteration just when it
// would in the program, however the compiler spelled the two addresses. That gives a graph of which
// instruction uses which, and a value that passes from one iteration to the next is a cycle in it.
#include "loops/dependence.h"

#include "base/hash.h"

enum {
    ITERATIONS = 10,
    WORDS = LONGEST_LOOP / 64,
    OUTSIDE = LONGEST_LOOP, // the producer of what the loop did not make
};

struct value {
    uint64_t number;
    uint16_t producer;
    uint8_t iteration;
    bool is_data;   // it comes from an array, or is a floating-point number
    bool is_global; // it is the address of a global variable
};

// One instruction of the body.
struct step {
    const struct operation *operation;
    uint16_t sources[OPERATION_INPUTS]; // the producers of its inputs
    uint64_t uses[WORDS];               // those, and all that they use in turn
    uint64_t addresses[ITERATIONS];     // of its operand in memory
    uint8_t size;                       // of that; 0 without one
    bool tests_data, stores_variable;
};

struct machine {
    struct value registers[OPERATION_REGISTERS];
    struct u64_map cells; // by address: an index in `stored`, plus one
    VEC(struct value) stored;
    struct step *steps;
    size_t step_count;
    bool passes_through_array; // an iteration reads an element that an earlier one wrote
};

static void machine_deinit(struct machine *machine)
{
    u64_map_deinit(&machine->cells);
    vec_free(&machine->stored);
    free(machine->steps);
}

static struct value made_up(uint64_t seed)
{
    return (struct value){ .number = hash_u64(seed) >> 24 << 3, .producer = OUTSIDE };
}

static bool uses(const struct step *step, size_t other)
{
    return other != OUTSIDE && step->uses[other / 64] >> other % 64 & 1;
}

static void add_use(struct step *step, size_t other)
{
    if (step && other != OUTSIDE)
        step->uses[other / 64] |= UINT64_C(1) << other % 64;
}

static bool moves(const struct step *step, size_t iteration)
{
    return iteration && step->addresses[iteration] != step->addresses[iteration - 1];
}

// `step` is NULL before the loop.
static struct value sum_of(struct machine *machine, struct operand operand, struct step *step,
                           size_t iteration)
{
    struct value base = machine->registers[operand.base], index = machine->registers[operand.index];
    add_use(step, base.producer);
    add_use(step, index.producer);
    base.number += index.number * operand.scale + (uint64_t)operand.offset;
    base.is_data |= index.is_data;
    base.is_global = !operand.index && (operand.base ? base.is_global : operand.is_variable);
    if (operand.kind == OPERAND_MEMORY) {
        base.number &= INT64_MAX;
        if (step && operand.size) {
            step->addresses[iteration] = base.number;
            step->size = operand.size;
        }
    }
    return base;
}

static struct value fetch(struct machine *machine, struct operand operand, struct step *step,
                          size_t iteration)
{
    struct value sum = sum_of(machine, operand, step, iteration);
    if (operand.kind != OPERAND_MEMORY)
        return sum;
    const uint64_t *cell = u64_map_find(&machine->cells, sum.number);
    struct value value = cell ? machine->stored.items[*cell - 1] : made_up(sum.number);
    if (step && moves(step, iteration)) {
        value.is_data = true;
        machine->passes_through_array |= value.producer != OUTSIDE && value.iteration < iteration;
    }
    add_use(step, value.producer);
    return value;
}

static uint64_t compute(const struct operation *operation, const struct value *inputs,
                        uint64_t salt)
{
    uint64_t a = inputs[0].number, b = inputs[1].number;
    bool has_third = operation->inputs[2].kind;
    if (operation->kind == OPERATION_MULTIPLY_ADD && !operation->float_bits)
        return a + b * inputs[2].number;
    switch (operation->float_bits || has_third ? OPERATION_OTHER : operation->kind) {
    case OPERATION_COPY:
        return a;
    case OPERATION_ADD:
        return a + b;
    case OPERATION_SUBTRACT:
        return a - b;
    case OPERATION_MULTIPLY:
        return a * b;
    case OPERATION_SHIFT_LEFT:
        return a << (b & 63);
    default:
        return made_up(hash_mix(hash_mix(a, b), inputs[2].number + salt)).number;
    }
}

static void put(struct machine *machine, struct operand place, struct value value,
                struct step *step, size_t iteration)
{
    if (place.kind == OPERAND_REGISTER) {
        machine->registers[place.base] = value;
    } else if (place.kind == OPERAND_MEMORY) {
        struct value address = sum_of(machine, place, step, iteration);
        vec_push(&machine->stored, value);
        *u64_map_slot(&machine->cells, address.number) = machine->stored.len;
        if (step)
            step->stores_variable = place.is_variable || address.is_global;
    }
}

static void run(struct machine *machine, const struct operation *operation, uint32_t instruction,
                struct step *step, size_t iteration)
{
    struct value inputs[OPERATION_INPUTS] = { 0 };
    struct value result = { .producer = step ? (uint16_t)(step - machine->steps) : OUTSIDE,
                            .iteration = (uint8_t)iteration,
                            .is_data = operation->float_bits };
    for (size_t i = 0; i < OPERATION_INPUTS && operation->inputs[i].kind; i++) {
        inputs[i] = fetch(machine, operation->inputs[i], step, iteration);
        result.is_data |= inputs[i].is_data;
        if (step)
            step->sources[i] = inputs[i].producer;
    }
    result.number = compute(operation, inputs, operation->kind == OPERATION_CALL ? instruction : 0);
    // An address may take two instructions: one for its page, and an addition.
    bool adds_constant = operation->kind == OPERATION_ADD &&
                         operation->inputs[1].kind == OPERAND_SUM && !operation->inputs[1].index;
    result.is_global = inputs[0].is_global && (operation->kind == OPERATION_COPY || adds_constant);
    if (step)
        step->tests_data = result.is_data && (operation->kind == OPERATION_COMPARE ||
                                              operation->kind == OPERATION_BRANCH);
    put(machine, operation->result, result, step, iteration);
    result.number =
        operation->kind == OPERATION_COPY ? inputs[1].number : made_up(result.number).number;
    result.is_global = false;
    put(machine, operation->second_result, result, step, iteration);
    // The register keeps its producer: it does not depend on what was loaded or stored.
    if (operation->advance.kind)
        machine->registers[operation->advance.base] = sum_of(machine, operation->advance, NULL, 0);
}

static void simulate(struct machine *machine, const struct flow *flow, const u32_vec *approach,
                     const u32_vec *body)
{
    for (size_t i = 0; i < OPERATION_REGISTERS; i++)
        machine->registers[i] = made_up(i);
    machine->registers[0].number = 0;
    vec_for_each (at, approach)
        run(machine, &flow->operations[*at], *at, NULL, 0);
    for (size_t i = 0; i < body->len; i++)
        machine->steps[i] = (struct step){ .operation = &flow->operations[body->items[i]],
                                           .sources = { OUTSIDE, OUTSIDE, OUTSIDE, OUTSIDE } };
    for (size_t iteration = 0; iteration < ITERATIONS; iteration++)
        for (size_t i = 0; i < body->len; i++)
            run(machine, machine->steps[i].operation, body->items[i], &machine->steps[i],
                iteration);
    for (size_t through = 0; through < body->len; through++)
        for (size_t i = 0; i < body->len; i++)
            for (size_t word = 0; word < WORDS && uses(&machine->steps[i], through); word++)
                machine->steps[i].uses[word] |= machine->steps[through].uses[word];
}

static bool share_cycle(const struct machine *machine, size_t a, size_t b)
{
    return b != OUTSIDE && uses(&machine->steps[a], b) && uses(&machine->steps[b], a);
}

// The kind of reduction that a step of a cycle can be part of: OPERATION_COPY for any, and
// OPERATION_OTHER for none.
static enum operation_kind reduction_of(const struct machine *machine, size_t id)
{
    const struct step *step = &machine->steps[id];
    size_t count = 0;
    for (size_t i = 0; i < OPERATION_INPUTS; i++)
        count += share_cycle(machine, id, step->sources[i]);
    // A load that is in a cycle only by its address follows pointers.
    if (count != 1 && !(step->operation->inputs[0].kind == OPERAND_SUM && !count))
        return OPERATION_OTHER;
    switch (step->operation->kind) {
    case OPERATION_SUBTRACT:
    case OPERATION_MULTIPLY_ADD:
        return share_cycle(machine, id, step->sources[0]) ? OPERATION_ADD : OPERATION_OTHER;
    case OPERATION_MULTIPLY:
        return step->operation->float_bits ? OPERATION_MULTIPLY : OPERATION_OTHER;
    case OPERATION_COPY:
    case OPERATION_ADD:
    case OPERATION_EXTREME:
        return step->operation->kind;
    default:
        return OPERATION_OTHER;
    }
}

// A sum may be reordered only if nothing looks at it before the end. Copies may, and so may a store
// to one place, which only the last iteration's value outlasts.
static enum loop_shape judge_reduction(const struct machine *machine, size_t id)
{
    enum loop_shape shape = LOOP_SUM;
    for (size_t other = 0; other < machine->step_count; other++) {
        const struct step *step = &machine->steps[other];
        if (!uses(step, id))
            continue;
        enum operation_kind kind = share_cycle(machine, id, other) ? reduction_of(machine, other)
                                   : step->operation->kind == OPERATION_COPY ? OPERATION_COPY
                                                                             : OPERATION_OTHER;
        struct operand result = step->operation->result;
        if ((kind != OPERATION_COPY && kind != reduction_of(machine, id)) ||
            (result.kind == OPERAND_MEMORY && moves(step, ITERATIONS - 1)))
            return LOOP_RECURRENCE;
        if (step->stores_variable)
            shape = LOOP_IN_MEMORY;
    }
    return shape;
}

static enum loop_shape judge_cycles(const struct machine *machine)
{
    enum loop_shape shape = LOOP_INDEPENDENT;
    for (size_t id = 0; id < machine->step_count; id++) {
        if (!uses(&machine->steps[id], id))
            continue;
        enum loop_shape own = reduction_of(machine, id) == OPERATION_OTHER ? LOOP_RECURRENCE
                              : machine->steps[id].operation->float_bits
                                  ? judge_reduction(machine, id)
                                  : LOOP_INDEPENDENT;
        if (own == LOOP_RECURRENCE)
            return own;
        shape = shape == LOOP_IN_MEMORY || own == LOOP_INDEPENDENT ? shape : own;
    }
    return shape;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MIN(a - b, b - a);
}

// Whether the loop uses at least half of the bytes that this step passes over.
static bool is_dense(const struct machine *machine, const struct step *step)
{
    const uint64_t *last = step->addresses + ITERATIONS - 1;
    uint64_t stride = distance(last[0], last[-1]), used = 0;
    for (size_t i = 0; i < machine->step_count; i++)
        if (distance(machine->steps[i].addresses[ITERATIONS - 1], *last) < stride)
            used += machine->steps[i].size;
    return last[0] - last[-1] == last[-1] - last[-2] && stride <= 2 * used;
}

enum loop_shape dependence_judge(const struct flow *flow, const u32_vec *approach,
                                 const u32_vec *body)
{
    CLEANUP(machine_deinit)
    struct machine machine = { .steps = xcalloc(body->len, sizeof(struct step)),
                               .step_count = body->len };
    simulate(&machine, flow, approach, body);
    enum loop_shape shape = machine.passes_through_array ? LOOP_RECURRENCE : judge_cycles(&machine);
    if (shape == LOOP_RECURRENCE)
        return shape;
    for (size_t i = 0; i < body->len; i++) {
        if (!is_dense(&machine, &machine.steps[i]))
            return LOOP_SCATTERED;
        shape = machine.steps[i].tests_data ? LOOP_BRANCHING : shape;
    }
    return shape;
}
