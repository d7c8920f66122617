#include "arch/spin_step.h"

#include "arch/aarch64/instruction.h"

const size_t pause_size = INSTRUCTION_SIZE;

bool code_has_pause(struct bytes code)
{
    for (size_t i = 0; i < code.size / INSTRUCTION_SIZE; i++)
        if (instruction_of(instruction_word(code, i), 0).kind == INSTRUCTION_PAUSE)
            return true;
    return false;
}

struct spin_step spin_step_at(struct code_sections sections, uint64_t address)
{
    struct instruction next = instruction_at(sections, address);
    return (struct spin_step){
        .next = instruction_goes_on(&next) ? address + INSTRUCTION_SIZE : 0,
        .target = instruction_jumps_to_target(&next) ? next.target : 0,
        .pauses = next.kind == INSTRUCTION_PAUSE,
        .works = next.kind == INSTRUCTION_STORE || next.kind == INSTRUCTION_SYSTEM_CALL ||
                 instruction_calls(&next),
    };
}

static bool only_polls(struct code_sections sections, uint64_t first, uint64_t last)
{
    register_set written = 0, bases = 0;
    for (uint64_t address = first; address <= last; address += INSTRUCTION_SIZE) {
        struct instruction next = instruction_at(sections, address);
        if (spin_step_at(sections, address).works ||
            (address < last && !instruction_goes_on(&next)))
            return false;
        written |= next.written;
        bases |= next.kind == INSTRUCTION_LOAD ? REGISTER_BIT(next.base) : 0;
    }
    return bases && !(bases & (written | REGISTER_BIT(NO_REGISTER)));
}

bool code_polls_at(struct code_sections sections, uint64_t address)
{
    enum {
        LONGEST_LOOP = 8 * INSTRUCTION_SIZE
    };
    for (uint64_t last = address; last - address < LONGEST_LOOP; last += INSTRUCTION_SIZE) {
        uint64_t first = spin_step_at(sections, last).target;
        if (first && first <= address && last - first < LONGEST_LOOP)
            return only_polls(sections, first, last);
    }
    return false;
}
