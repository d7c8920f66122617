// Gives each stack of a running thread its category. That follows from the category of its caller's
// stack and from its innermost location, so each stack and each function is worked out once.
#include "arch/code.h"
#include "base/text.h"
#include "runtimes/runtime.h"
#include "runtimes/runtimes.h"
#include "unwind/site.h"

// What holds at the end of one stack.
struct state {
    str_id category;
    uint8_t reach;
    bool in_runtime; // what native callees count as, once REACH_SELF has ended
    str_id detail, lasting_detail;
};

// A location was entered in one state, and gave another. It is mostly entered in the same again.
struct step {
    uint32_t from, to;
    uint32_t first_line; // the location's, which changes when a JIT names it late
};

// What the runtimes say of one function: a `struct activity` and a `struct finer_cause`, interned.
struct verdict {
    str_id category;
    uint8_t reach;
    bool interrupts, is_known;
    str_id detail, within, callee;
};

struct categorizer {
    struct profile *profile;
    str_id user, runtime, spin, compile, dispatch;
    struct u64_map spinning;         // the locations whose machine code is a spin loop
    VEC(const struct site *) unread; // by location: code that may yet prove to be one
    VEC(struct state) states;        // the few that there are, after an empty one
    struct u64_map state_ids;        // by their hash
    u32_vec of_stack;                // a state's id; 0 until worked out
    VEC(struct step) last_steps;     // by location
    VEC(struct verdict) verdicts;    // by function
    u32_vec path;
};

static struct state state_of(str_id category, enum reach reach, bool in_runtime)
{
    return (struct state){ .category = category, .reach = reach, .in_runtime = in_runtime };
}

static uint32_t state_id(struct categorizer *categorizer, struct state state)
{
    uint64_t hash = hash_mix(hash_mix(state.category, state.reach * 2U + state.in_runtime),
                             (uint64_t)state.detail << 32 | state.lasting_detail);
    uint64_t *id = u64_map_slot(&categorizer->state_ids, hash >> 1);
    if (!*id) {
        *id = categorizer->states.len;
        vec_push(&categorizer->states, state);
    }
    return (uint32_t)*id;
}

static struct state state_at(const struct categorizer *categorizer, uint32_t stack)
{
    return categorizer->states.items[categorizer->of_stack.items[stack]];
}

struct categorizer *categorizer_create(struct profile *profile)
{
    struct categorizer *categorizer = xcalloc(1, sizeof *categorizer);
    categorizer->profile = profile;
    categorizer->user = profile_string(profile, CATEGORY_USER);
    categorizer->runtime = profile_string(profile, CATEGORY_RUNTIME);
    categorizer->spin = profile_string(profile, CATEGORY_SPIN);
    categorizer->compile = profile_string(profile, CATEGORY_COMPILE);
    categorizer->dispatch = profile_string(profile, CATEGORY_DISPATCH);
    vec_resize(&categorizer->states, 1);
    vec_push(&categorizer->of_stack,
             state_id(categorizer, state_of(categorizer->user, REACH_NATIVE, false)));
    return categorizer;
}

void categorizer_destroy(struct categorizer *categorizer)
{
    if (!categorizer)
        return;
    vec_free(&categorizer->states);
    u64_map_deinit(&categorizer->state_ids);
    vec_free(&categorizer->of_stack);
    vec_free(&categorizer->last_steps);
    vec_free(&categorizer->verdicts);
    vec_free(&categorizer->path);
    u64_map_deinit(&categorizer->spinning);
    vec_free(&categorizer->unread);
    free(categorizer);
}

static struct verdict verdict_on(struct categorizer *categorizer, uint32_t id, uint32_t mapping)
{
    struct profile *profile = categorizer->profile;
    if (id >= categorizer->verdicts.len)
        vec_resize(&categorizer->verdicts, profile->functions.len);
    struct verdict *verdict = &categorizer->verdicts.items[id];
    if (verdict->is_known)
        return *verdict;
    const struct function *function = &profile->functions.items[id];
    struct frame_identity frame = {
        .name = profile_text(profile, function->name),
        .file = profile_text(profile, function->file),
        .module = path_basename(profile_text(profile, profile->mappings.items[mapping].file)),
        .origin = function->origin,
    };
    struct activity activity = runtimes_activity(&frame);
    struct finer_cause cause = runtimes_finer_cause(&frame);
    *verdict = (struct verdict){ .category = profile_string(profile, activity.category),
                                 .reach = activity.reach,
                                 .interrupts = activity.interrupts,
                                 .is_known = true,
                                 .detail = profile_string(profile, cause.detail),
                                 .within = profile_string(profile, cause.within),
                                 .callee = profile_string(profile, cause.callee) };
    return *verdict;
}

static struct state enter(const struct categorizer *categorizer, struct state caller,
                          struct verdict verdict, enum origin origin, bool is_inlined)
{
    if (caller.reach == REACH_ALL && !verdict.interrupts)
        return caller;
    if (caller.reach == REACH_ALL_NATIVE && origin != ORIGIN_MANAGED)
        return caller;
    if (verdict.category)
        return state_of(verdict.category, verdict.reach, origin == ORIGIN_RUNTIME);
    if (origin == ORIGIN_MANAGED)
        return state_of(categorizer->user, REACH_NATIVE, false);
    if (is_inlined || origin == ORIGIN_SYNTHETIC)
        return caller;
    if (caller.reach == REACH_NATIVE && caller.category != categorizer->user)
        return caller;
    bool in_runtime = origin == ORIGIN_RUNTIME || caller.in_runtime;
    return state_of(in_runtime ? categorizer->runtime : categorizer->user, REACH_NATIVE,
                    in_runtime);
}

static struct state with_details(struct state state, struct state caller, struct verdict verdict)
{
    state.detail = verdict.within == state.category    ? verdict.detail
                   : caller.category == state.category ? caller.detail
                                                       : 0;
    state.lasting_detail =
        verdict.detail && !verdict.within ? verdict.detail : caller.lasting_detail;
    return state;
}

static struct state enter_location(struct categorizer *categorizer, struct state state, uint32_t id)
{
    const struct profile *profile = categorizer->profile;
    // A task's category comes from its own frames.
    if (profile_is_spawn(profile, id))
        return state_at(categorizer, 0);
    struct location location = profile->locations.items[id];
    for (size_t i = location.line_count; i-- > 0;) {
        uint32_t function = profile_lines(profile, id)[i].function;
        struct verdict verdict = verdict_on(categorizer, function, location.mapping);
        struct state entered =
            enter(categorizer, state, verdict, profile->functions.items[function].origin,
                  i + 1 < location.line_count);
        state = with_details(entered, state, verdict);
    }
    return state;
}

static bool is_in_scheduler(const struct profile *profile, uint32_t location)
{
    str_id file = profile->mappings.items[profile->locations.items[location].mapping].file;
    return runtimes_is_scheduler(path_basename(profile_text(profile, file)));
}

// Reading code is apt to fault its page in, so that waits until a category depends on it.
static void read_code(struct categorizer *categorizer, uint32_t location)
{
    const struct site *site =
        location < categorizer->unread.len ? categorizer->unread.items[location] : NULL;
    if (!site)
        return;
    categorizer->unread.items[location] = NULL;
    bool may_work = is_in_scheduler(categorizer->profile, location);
    if ((may_work || !site->is_return) &&
        code_spins_at(tables_code(site->code->tables), site->address + site->is_return, may_work))
        u64_map_slot(&categorizer->spinning, location);
}

void categorizer_see_site(struct categorizer *categorizer, uint32_t location,
                          const struct site *site)
{
    read_code(categorizer, location); // of another site with the same location
    if (location >= categorizer->unread.len)
        vec_resize(&categorizer->unread, location + 1);
    categorizer->unread.items[location] = site;
}

// A collector or a message library that polls keeps its own category.
static bool spins(struct categorizer *categorizer, struct stack node, struct state state)
{
    const struct profile *profile = categorizer->profile;
    if (state.category != categorizer->user && state.category != categorizer->runtime)
        return false;
    read_code(categorizer, node.location);
    if (u64_map_find(&categorizer->spinning, node.location))
        return true;
    // A scheduler's loop calls helpers of its own, such as one that reads the clock.
    const struct location *locations = profile->locations.items;
    uint32_t caller = profile->stacks.items[node.parent].location;
    return state_at(categorizer, node.parent).category == categorizer->spin &&
           locations[caller].mapping == locations[node.location].mapping &&
           is_in_scheduler(profile, node.location);
}

static uint32_t take_step(struct categorizer *categorizer, uint32_t from, uint32_t location)
{
    const struct profile *profile = categorizer->profile;
    if (location >= categorizer->last_steps.len)
        vec_resize(&categorizer->last_steps, profile->locations.len);
    struct step *last = &categorizer->last_steps.items[location];
    uint32_t first_line = profile->locations.items[location].first_line;
    if (last->from != from || last->first_line != first_line) {
        struct state entered =
            enter_location(categorizer, categorizer->states.items[from], location);
        *last = (struct step){ from, state_id(categorizer, entered), first_line };
    }
    return last->to;
}

str_id categorizer_category(struct categorizer *categorizer, uint32_t stack)
{
    const struct profile *profile = categorizer->profile;
    if (stack >= categorizer->of_stack.len)
        vec_resize(&categorizer->of_stack, profile->stacks.len);
    uint32_t *of_stack = categorizer->of_stack.items;
    u32_vec *path = &categorizer->path;
    for (uint32_t at = stack; !of_stack[at]; at = profile->stacks.items[at].parent)
        vec_push(path, at);
    while (path->len) {
        uint32_t at = path->items[--path->len];
        struct stack node = profile->stacks.items[at];
        of_stack[at] = take_step(categorizer, of_stack[node.parent], node.location);
        struct state state = state_at(categorizer, at);
        if (spins(categorizer, node, state)) {
            state.category = categorizer->spin;
            state.reach = REACH_SELF;
            of_stack[at] = state_id(categorizer, state);
        }
    }
    return state_at(categorizer, stack).category;
}

static str_id callee_at(struct categorizer *categorizer, uint32_t id)
{
    const struct profile *profile = categorizer->profile;
    struct location location = profile->locations.items[id];
    if (!location.line_count)
        return 0;
    uint32_t function = profile_lines(profile, id)[location.line_count - 1].function;
    return verdict_on(categorizer, function, location.mapping).callee;
}

void categorizer_label(struct categorizer *categorizer, uint32_t stack,
                       struct sample_labels *labels)
{
    const struct profile *profile = categorizer->profile;
    str_id category = categorizer_category(categorizer, stack);
    struct state state = state_at(categorizer, stack);
    str_id detail =
        category == categorizer->compile ? state.detail : state.lasting_detail ?: state.detail;
    if (detail && !labels->detail)
        labels->detail = profile_text(profile, detail);
    if (category != categorizer->dispatch) {
        labels->callee = NULL;
        return;
    }
    str_id callee = callee_at(categorizer, profile->stacks.items[stack].location);
    if (callee)
        labels->callee = profile_text(profile, callee);
}
