// Compiling and loading code, beyond what any run has.
#include "base/text.h"
#include "findings/hotspots.h"

enum {
    LEAST_PERCENT = 20,
    MANY_SIGNATURES = 10,
};

// Any script spends some tenths of a second on its first calls. Only one line that compiles again
// and again is a fault below that.
#define USUAL_NS (1000 * NS_PER_MS)
#define LEAST_REPEATED_NS (300 * NS_PER_MS)

// What one line has compiled or loaded.
struct subjects {
    struct poll signatures, packages;
    int64_t evaluating_ns;
};

static void subjects_deinit(struct subjects *subjects)
{
    poll_deinit(&subjects->signatures);
    poll_deinit(&subjects->packages);
}

static struct subjects subjects_at(const struct inquiry *inquiry, uint32_t place)
{
    struct subjects subjects = { 0 };
    vec_for_each (charge, &inquiry->cpu.charges) {
        if (!charge_is(charge, COST_COMPILATION) || charge->place != place)
            continue;
        poll_add(&subjects.signatures, charge_label(inquiry, charge, LABEL_COMPILING),
                 charge->value);
        poll_add(&subjects.packages, charge_label(inquiry, charge, LABEL_PACKAGE), charge->value);
        if (charge_facts(inquiry, charge).traits & TRAIT_EVALUATES)
            subjects.evaluating_ns += charge->value;
    }
    return subjects;
}

static size_t name_length(const char *signature)
{
    return strcspn(signature + !!*signature, "(") + !!*signature;
}

// How many signatures are of the same function as the costliest.
static size_t count_specializations(const struct profile *profile, const struct poll *signatures)
{
    const char *costliest = profile_text(profile, signatures->winner);
    size_t count = 0;
    uint64_t id, value;
    for (size_t position = 0; u64_map_next(&signatures->votes, &position, &id, &value);)
        count +=
            strncmp(profile_text(profile, (str_id)id), costliest, name_length(costliest) + 1) == 0;
    return count;
}

// Describes the work, and returns the topic of the advice.
static const char *describe(const struct profile *profile, const struct subjects *subjects,
                            buffer *out)
{
    const char *signature = profile_text(profile, subjects->signatures.winner);
    size_t specializations = count_specializations(profile, &subjects->signatures);
    int64_t unlabelled = subjects->packages.total;
    uint64_t id, value;
    for (size_t position = 0; u64_map_next(&subjects->packages.votes, &position, &id, &value);)
        unlabelled -= (int64_t)value;
    if (unlabelled < subjects->packages.total / 2) {
        buffer_printf(out, "loading %.100s%s", profile_text(profile, subjects->packages.winner),
                      subjects->packages.votes.count > 1 ? " and other packages" : "");
        return "compilation:load";
    }
    if (subjects->evaluating_ns > subjects->signatures.total / 2) {
        buffer_add_text(out, "compiling what it passes to eval");
        return "compilation:eval";
    }
    if (specializations >= MANY_SIGNATURES) {
        buffer_printf(out, "compiling %.*s for at least %zu sets of argument types",
                      (int)MIN(name_length(signature), 100), signature, specializations);
        return "compilation:types";
    }
    buffer_add_text(out, *signature ? "compiling " : "compiling");
    if (subjects->signatures.winning < subjects->signatures.total / 2 &&
        subjects->signatures.votes.count > 1)
        buffer_printf(out, "at least %zu calls, of which the costliest is ",
                      subjects->signatures.votes.count);
    buffer_add(out, signature, text_whole_length(signature, 200));
    return NULL;
}

static void apply(struct inquiry *inquiry)
{
    AUTO_FREE int64_t *costs = costs_by_place(inquiry, &inquiry->cpu, COST_COMPILATION);
    uint32_t place = costliest_place(inquiry, costs);
    int64_t total_ns = 0;
    // A package is precompiled by another process, which runs none of the user's code.
    vec_for_each (charge, &inquiry->cpu.charges)
        if (charge_is(charge, COST_COMPILATION) &&
            (charge->place || charge_label(inquiry, charge, LABEL_PACKAGE)))
            total_ns += charge->value;
    if (!place || !stands_out(total_ns, inquiry->cpu.total, LEAST_PERCENT))
        return;
    CLEANUP(subjects_deinit) struct subjects subjects = subjects_at(inquiry, place);
    AUTO_VEC buffer work = { 0 };
    const char *topic = describe(inquiry->profile, &subjects, &work);
    bool loads = topic && text_ends_with(topic, ":load");
    bool repeats = topic && !loads && costs[place] >= LEAST_REPEATED_NS;
    if (total_ns < USUAL_NS && !repeats)
        return;
    conclude(inquiry,
             (struct verdict){ .place = place,
                               .value = total_ns,
                               .total = inquiry->cpu.total,
                               .saving = repeats ? costs[place] : total_ns,
                               .topic = topic,
                               .advice = "Compile this code ahead of time, or only once.",
                               .evidence.by = loads ? LABEL_PACKAGE : LABEL_COMPILING },
             "Your code waits for the compiler. This line spends %s %s.", TIME_TEXT(costs[place]),
             buffer_text(&work));
}

const struct rule compilation_rule = { "compilation", NEEDS_CPU, apply };
