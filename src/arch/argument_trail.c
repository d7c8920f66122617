#include "arch/argument_trail.h"

bool places_overlap(struct value_place word, struct value_place place, int64_t size)
{
    int64_t distance = (int64_t)word.offset - place.offset;
    return word.number == place.number && distance > -(int64_t)sizeof(uint64_t) && distance < size;
}

uint32_t trail_slots_within(const struct argument_trail *trail, struct value_place place,
                            int64_t size)
{
    uint32_t slots = 0;
    for (size_t i = 0; i < trail->slot_count; i++)
        slots |= (uint32_t)places_overlap(trail->slots[i], place, size) << i;
    return slots;
}

uint32_t trail_slots_based_on(const struct argument_trail *trail, int number)
{
    uint32_t slots = 0;
    for (size_t i = 0; i < trail->slot_count; i++)
        slots |= (uint32_t)(trail->slots[i].number == number) << i;
    return slots;
}

uint32_t trail_slot_at(struct argument_trail *trail, struct value_place place, bool may_add)
{
    for (size_t i = 0; i < trail->slot_count; i++)
        if (trail->slots[i].number == place.number && trail->slots[i].offset == place.offset)
            return 1U << i;
    if (!may_add || trail->slot_count == MOST_ARGUMENT_SLOTS)
        return 0;
    trail->slots[trail->slot_count] = place;
    return 1U << trail->slot_count++;
}

struct argument_copies trail_copies_at(const struct argument_trail *trail, uint64_t address)
{
    size_t position = vec_count_up_to(&trail->changes, address, address);
    return position ? trail->changes.items[position - 1] : (struct argument_copies){ 0 };
}

struct argument_trail argument_follow(struct code_sections sections, uint64_t start, uint64_t limit,
                                      unsigned index)
{
    struct argument_trail trail = { 0 };
    unsigned passed = index % ARGUMENT_POINTEE;
    if (passed >= REGISTER_ARGUMENTS || index >= 2 * ARGUMENT_POINTEE)
        return trail;
    struct argument_trail direct = argument_follow_from(sections, start, limit, passed, NULL);
    if (index == passed)
        return direct;
    if (direct.changes.len)
        trail = argument_follow_from(sections, start, limit, passed, &direct);
    vec_free(&direct.changes);
    return trail;
}

size_t argument_places(const struct argument_trail *trail, uint64_t address,
                       struct value_place places[MOST_VALUE_PLACES])
{
    struct argument_copies copies = trail_copies_at(trail, address);
    size_t count = 0;
    // Room is left for a register, since a slot's base may not be known.
    for (; copies.slots && count + 1 < MOST_VALUE_PLACES; copies.slots &= copies.slots - 1)
        places[count++] = trail->slots[__builtin_ctz(copies.slots)];
    for (; copies.registers && count < MOST_VALUE_PLACES; copies.registers &= copies.registers - 1)
        places[count++] =
            (struct value_place){ .number = (uint8_t)__builtin_ctz(copies.registers) };
    return count;
}
