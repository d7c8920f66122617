#include "unwind/frame_values.h"

#include "arch/arguments.h"

struct known_trail {
    const struct unwind_code *code;
    uint64_t function_start;
    unsigned index;
    struct argument_trail trail;
};

void argument_cache_deinit(struct argument_cache *cache)
{
    uint64_t key, pointer;
    for (size_t at = 0; u64_map_next(&cache->trails, &at, &key, &pointer);) {
        struct known_trail *known = (struct known_trail *)(uintptr_t)pointer;
        vec_free(&known->trail.changes);
        free(known);
    }
    u64_map_deinit(&cache->trails);
    u64_map_deinit(&cache->sources);
}

static const struct argument_trail *trail_of(struct argument_cache *cache, const struct site *site,
                                             unsigned index)
{
    struct unwind_code *code = site->code;
    uint64_t key = hash_mix(hash_mix((uintptr_t)code, site->function_start), index) >> 1;
    struct known_trail *known = u64_map_pointer(&cache->trails, key);
    if (!known) {
        known = xcalloc(1, sizeof *known);
        *known = (struct known_trail){ code, site->function_start, .index = index };
        struct fde fde;
        if (fde_find(code->tables, &code->index, site->function_start, &fde))
            known->trail = argument_follow(tables_code(code->tables), fde.start, fde.limit, index);
        *u64_map_slot(&cache->trails, key) = (uintptr_t)known;
    }
    bool is_same = known->code == code && known->function_start == site->function_start &&
                   known->index == index;
    return is_same ? &known->trail : NULL;
}

// How a frame's caller gets a preserved register back.
static struct recovery recovery_of(const struct site *site, unsigned number)
{
    if (site->from_tables && site->rule.kind == RULE_ROW)
        return site->rule.row->registers[number];
    for (size_t i = 0; site->rule.kind == RULE_COMPACT && i < PRESERVED_COUNT; i++) {
        int8_t slot = site->rule.slots[i];
        // Code without tables may have changed any register that is not seen to be saved.
        if (preserved_registers[i] == number && slot == SLOT_SAME && site->from_tables)
            return (struct recovery){ .kind = RECOVER_SAME };
        if (preserved_registers[i] == number && slot < 0)
            return (struct recovery){ .kind = RECOVER_AT_CFA, .offset = slot * 8 };
    }
    return (struct recovery){ .kind = RECOVER_UNDEFINED };
}

static bool read_word(struct sampled_frames sampled, uint64_t address, struct frame_value *found)
{
    found->address = address;
    return stack_view_read(sampled.stack, address, &found->value);
}

// A preserved register is in the frame of the nearest callee that saved it. So this needs nothing
// of the frames further in, of which a blocked thread's registers say too little.
static bool read_register(struct sampled_frames sampled, size_t frame, unsigned number,
                          struct frame_value *found)
{
    const struct stack_frame *frames = sampled.trace->frames.items;
    if (number == REGISTER_SP) {
        *found = (struct frame_value){ .value = frames[frame].sp };
        return true;
    }
    for (size_t i = frame; i--;) {
        struct recovery recovery = recovery_of(frames[i].site, number);
        if (recovery.kind != RECOVER_SAME && recovery.kind != RECOVER_AT_CFA)
            return false;
        uint64_t address = frames[i + 1].sp + (uint64_t)recovery.offset;
        // An epilogue has already popped what lies below the stack pointer.
        if (recovery.kind == RECOVER_AT_CFA && address >= frames[i].sp)
            return read_word(sampled, address, found);
    }
    *found = (struct frame_value){ .value = sampled.registers->value[number] };
    // The innermost frames are gone from the trace if they were the agent's.
    return register_is_known(sampled.registers, number) &&
           frames[0].sp == sampled.registers->value[REGISTER_SP];
}

static bool read_place(struct sampled_frames sampled, size_t frame, struct value_place place,
                       struct frame_value *found)
{
    return read_register(sampled, frame, place.number, found) &&
           (!place.is_in_memory ||
            read_word(sampled, found->value + (uint64_t)(int64_t)place.offset, found));
}

// After a tail call, the frame's arguments are not those that its caller passed.
static bool calls_directly(const struct site *caller, const struct site *callee)
{
    uint64_t target;
    return caller->is_return && caller->function_start && caller->code == callee->code &&
           code_call_before(tables_code(caller->code->tables), caller->address + 1, &target) ==
               CALL_DIRECT &&
           target == callee->function_start;
}

static bool source_in(struct argument_cache *cache, const struct site *caller, unsigned index,
                      struct value_place *place)
{
    _Static_assert(sizeof *place == sizeof(uint64_t), "a place is kept in a word");
    uint64_t key = (uintptr_t)caller + index; // less than a site's size
    if (!u64_map_find(&cache->sources, key)) {
        if (!argument_source(tables_code(caller->code->tables), caller->function_start,
                             caller->address + 1, index, place))
            *place = (struct value_place){ .number = REGISTER_COUNT };
        memcpy(u64_map_slot(&cache->sources, key), place, sizeof *place);
    }
    memcpy(place, u64_map_find(&cache->sources, key), sizeof *place);
    return place->number < REGISTER_COUNT;
}

bool frame_argument(struct argument_cache *cache, struct sampled_frames sampled, size_t frame,
                    unsigned index, struct frame_value *found)
{
    const struct stack_frame *frames = sampled.trace->frames.items;
    const struct site *site = frames[frame].site;
    if (!site->function_start)
        return false;
    const struct argument_trail *trail = trail_of(cache, site, index);
    struct value_place places[MOST_VALUE_PLACES];
    size_t count = trail ? argument_places(trail, site->address, places) : 0;
    for (size_t i = 0; i < count; i++)
        if (read_place(sampled, frame, places[i], found))
            return true;
    return index < REGISTER_ARGUMENTS && frame + 1 < sampled.trace->frames.len &&
           calls_directly(frames[frame + 1].site, site) &&
           source_in(cache, frames[frame + 1].site, index, places) &&
           read_place(sampled, frame + 1, places[0], found);
}
