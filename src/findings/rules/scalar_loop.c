// Hot floating-point loops that work on one number at a time, and need not.
#include "findings/hotspots.h"
#include "loops/loops.h"
#include "runtimes/runtimes.h"

enum {
    LEAST_PERCENT = 20,
    SMALLEST_VECTOR_BITS = 128,
    // Memory and the rest of the loop seldom allow more, however wide the vectors are.
    MOST_SPEEDUP = 4,
};

static void tell(struct inquiry *inquiry, const struct hot_loop *loop, uint32_t place)
{
    bool is_sum = loop->shape == LOOP_SUM;
    unsigned lanes =
        MAX(profile_vector_bits(inquiry->profile), SMALLEST_VECTOR_BITS) / loop->float_bits;
    AUTO_VEC buffer mix = { 0 };
    hot_loop_describe(inquiry->profile, loop, &mix);
    AUTO_FREE char *advice =
        is_sum ? xasprintf("Allow the sum to be reordered: '#pragma omp simd reduction' with "
                           "-fopenmp-simd, or -O3 -ffast-math. The last digits may change. Add %s "
                           "for the CPU's full width.",
                           loop->decoder->native_flag)
               : xasprintf("Build with -O3 %s, and promise that the arrays do not overlap, with "
                           "restrict or '#pragma omp simd'.",
                           loop->decoder->native_flag);
    conclude(inquiry,
             (struct verdict){ .place = place,
                               .value = loop->value,
                               .total = inquiry->cpu.total,
                               .saving = loop->value - loop->value / MIN(lanes, MOST_SPEEDUP),
                               .topic = is_sum ? "scalar-loop:sum" : NULL,
                               .advice = advice,
                               .evidence.kind = EVIDENCE_INSTRUCTIONS },
             "This loop works on one number at a time, although %s. It has %s.",
             is_sum ? "it only accumulates, which vectors can do"
                    : "its iterations look independent",
             buffer_text(&mix));
}

static void apply(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    // A library's loop is not the user's to change, unless it was inlined into their code.
    AUTO_FREE int64_t *values = xcalloc(profile->locations.len, sizeof *values);
    vec_for_each (charge, &inquiry->cpu.charges) {
        uint32_t location = profile->stacks.items[charge_stack(inquiry, charge)].location;
        if (charge_is(charge, COST_COMPUTING) && inquiry->place_of_location[location])
            values[location] += charge->value;
    }
    struct disassembler *disassembler = disassembler_create(profile, inquiry->options->symbol_paths,
                                                            inquiry->options->symbol_path_count);
    disassembler_set_refine(disassembler, runtimes_refine_function);
    int64_t least = MAX(LEAST_NS, inquiry->cpu.total / 100 * LEAST_PERCENT);
    AUTO_VEC hot_loop_vec loops = hot_loops_find(profile, disassembler, values, least, NULL);
    disassembler_destroy(disassembler);
    vec_for_each (loop, &loops)
        if (loop->shape == LOOP_SUM || loop->shape == LOOP_INDEPENDENT)
            tell(inquiry, loop, inquiry->place_of_location[loop->arithmetic ?: loop->location]);
}

const struct rule scalar_loop_rule = { "scalar-loop", NEEDS_CPU, apply };
