// Chooses the functions whose machine code goes into the profile.
#include "record/namer_internal.h"
#include "symbols/code_capture.h"

// JIT code exists nowhere else. Other code can be read from its file for as long as that is
// unchanged, so only the hottest is worth its room.
enum {
    JIT_BUDGET = 640 << 10,
    FILE_BUDGET = 160 << 10,
    LINE_BYTES = 4,
};
#define MIN_FILE_SHARE 0.002

struct candidate {
    uint32_t location; // any one inside it
    uint64_t key;
    double flat, cumulative;
};

typedef VEC(struct candidate) candidate_vec;

static const struct place *place_with_extent(struct namer *namer, uint32_t location)
{
    struct place *place = &namer->places.items[location];
    struct captured_code code;
    if (!place->has_extent && code_find(namer->locator, place->module,
                                        namer->profile->locations.items[location].address, &code)) {
        place->start = code.address;
        place->size = (uint32_t)MIN(code.bytes.size, UINT32_MAX);
    }
    place->has_extent = true;
    return place;
}

static void find_candidates(struct namer *namer, const struct weights *weights,
                            candidate_vec *candidates)
{
    struct u64_map positions = { 0 };
    for (uint32_t id = 1; id < namer->places.len; id++) {
        const struct module *module = namer->places.items[id].module;
        if (!module || module_is_pending(module) || module_lacks_image(module) ||
            (module_is_jit(module) ? weights->cumulative : weights->flat)[id] <= 0)
            continue;
        const struct place *place = place_with_extent(namer, id);
        uint64_t key = hash_mix(namer->profile->locations.items[id].mapping, place->start) >> 1;
        if (!place->size || u64_map_find(&namer->attached_code, key))
            continue;
        uint64_t *position = u64_map_slot(&positions, key);
        if (!*position) {
            vec_push(candidates, (struct candidate){ .location = id, .key = key });
            *position = candidates->len;
        }
        candidates->items[*position - 1].flat += weights->flat[id];
        candidates->items[*position - 1].cumulative += weights->cumulative[id];
    }
    u64_map_deinit(&positions);
}

static int compare_hotter_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->flat != b->flat ? COMPARE(b->flat, a->flat) : COMPARE(b->cumulative, a->cumulative);
}

// Returns the bytes that it took.
static size_t attach(struct namer *namer, const struct candidate *candidate)
{
    struct profile *profile = namer->profile;
    const struct module *module = namer->places.items[candidate->location].module;
    struct location location = profile->locations.items[candidate->location];
    CLEANUP(captured_code_deinit) struct captured_code captured;
    if (!code_find(namer->locator, module, location.address, &captured))
        return 0;
    code_describe(namer->locator, module, &captured);
    struct code code = code_view(&captured);
    code.mapping = location.mapping;
    code.function = profile_lines(profile, candidate->location)[location.line_count - 1].function;
    profile_add_code(profile, &code);
    u64_map_slot(&namer->attached_code, candidate->key);
    return code.bytes.size + code.line_count * LINE_BYTES;
}

void namer_refresh_machine_code(struct namer *namer, const struct module *module)
{
    struct profile *profile = namer->profile;
    uint32_t mapping = profile_mapping(profile, module_mapping(module, profile));
    AUTO_VEC line_vec lines = { 0 };
    vec_for_each (code, &profile->attached.code) {
        CLEANUP(captured_code_deinit)
        struct captured_code captured = { .address = code->address, .bytes = code->bytes };
        if (code->mapping != mapping)
            continue;
        code_describe(namer->locator, module, &captured);
        locator_lines(namer->locator, module, code->address, &lines);
        struct arena *arena = &profile->attached.arena;
        code->function = vec_last(&lines).function;
        code->line_count = captured.lines.len;
        code->lines =
            arena_copy(arena, captured.lines.items, code->line_count * sizeof *code->lines);
        code->target_count = captured.targets.len;
        code->targets =
            arena_copy(arena, captured.targets.items, code->target_count * sizeof *code->targets);
    }
}

void namer_attach_machine_code(struct namer *namer, const struct weights *weights)
{
    AUTO_VEC candidate_vec candidates = { 0 };
    find_candidates(namer, weights, &candidates);
    vec_sort(&candidates, compare_hotter_first);
    vec_for_each (candidate, &candidates) {
        const struct place *place = &namer->places.items[candidate->location];
        bool is_jit = module_is_jit(place->module);
        size_t *spent = is_jit ? &namer->spent.own_code : &namer->spent.other_code;
        size_t budget = namer_budget(namer, is_jit ? JIT_BUDGET : FILE_BUDGET);
        // What turns hot late in a run must not be shut out by what came before.
        if (candidate->flat >= HOT_SHARE)
            budget *= 2;
        if (*spent + place->size <= budget && (is_jit || candidate->flat >= MIN_FILE_SHARE))
            *spent += attach(namer, candidate);
    }
}
