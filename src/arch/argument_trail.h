// What each architecture's analysis of arguments shares.
#pragma once

#include "arch/arguments.h"

// Each architecture implements this part of argument_follow. With a `pointer`, which is the trail
// of that argument, it follows the word that the argument points to.
struct argument_trail argument_follow_from(struct code_sections sections, uint64_t start,
                                           uint64_t limit, unsigned index,
                                           const struct argument_trail *pointer);

// Whether the word at `word` overlaps `size` bytes at `place`.
bool places_overlap(struct value_place word, struct value_place place, int64_t size);

// These give a bit for each slot.
uint32_t trail_slots_within(const struct argument_trail *trail, struct value_place place,
                            int64_t size);
uint32_t trail_slots_based_on(const struct argument_trail *trail, int number);
uint32_t trail_slot_at(struct argument_trail *trail, struct value_place place, bool may_add);

struct argument_copies trail_copies_at(const struct argument_trail *trail, uint64_t address);
