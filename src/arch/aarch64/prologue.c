// Finds the state of a frame by running its function from the start. A compiler gives a frame one
// shape at each instruction, so any one way there will do.
#include "arch/aarch64/epilogue.h"
#include "arch/aarch64/machine.h"
#include "base/vec.h"

enum {
    LONGEST_FUNCTION = 1 << 18,
    LARGEST_FRAME = 1 << 28
};

// Instructions go by their index in the function.
struct search {
    struct bytes code;
    uint64_t start;
    u32_vec came_from; // one more than the index, or 0 when not reached
    u32_vec waiting;
    u32_vec calls; // which may never return, so other ways come first
};

static struct instruction instruction_in(const struct search *search, uint32_t index)
{
    return instruction_of(instruction_word(search->code, index),
                          search->start + (uint64_t)index * INSTRUCTION_SIZE);
}

static void reach(struct search *search, uint64_t index, uint32_t from)
{
    if (index >= search->came_from.len || search->came_from.items[index])
        return;
    search->came_from.items[index] = from + 1;
    vec_push(&search->waiting, (uint32_t)index);
}

static void search_for(struct search *search, uint32_t wanted)
{
    reach(search, 0, 0);
    for (size_t calls = 0; !search->came_from.items[wanted];) {
        if (!search->waiting.len && calls == search->calls.len)
            return;
        if (!search->waiting.len) {
            uint32_t call = search->calls.items[calls++];
            reach(search, call + 1, call);
            continue;
        }
        uint32_t index = search->waiting.items[--search->waiting.len];
        struct instruction next = instruction_in(search, index);
        if (instruction_jumps_to_target(&next))
            reach(search, (next.target - search->start) / INSTRUCTION_SIZE, index);
        if (instruction_calls(&next))
            vec_push(&search->calls, index);
        else if (instruction_goes_on(&next))
            reach(search, index + 1, index);
    }
}

// Fails for what only a jump through a register leads to, such as the cases of a switch.
static bool run_to(struct code_sections sections, uint64_t start, uint64_t limit, uint64_t address,
                   struct machine *machine)
{
    if (address < start || address >= limit || limit - start > LONGEST_FUNCTION ||
        (limit - start) % INSTRUCTION_SIZE)
        return false;
    struct search search = { .code = code_at(sections, start), .start = start };
    uint32_t wanted = (uint32_t)(address - start) / INSTRUCTION_SIZE;
    vec_resize(&search.came_from, (limit - start) / INSTRUCTION_SIZE);
    search_for(&search, wanted);
    bool found = search.came_from.items[wanted];
    AUTO_VEC u32_vec way = { 0 };
    for (uint32_t index = wanted; found && index;) {
        index = search.came_from.items[index] - 1;
        vec_push(&way, index);
    }
    machine_init(machine);
    while (way.len) {
        struct instruction next = instruction_in(&search, way.items[--way.len]);
        machine_execute(machine, &next);
    }
    vec_free(&search.came_from);
    vec_free(&search.waiting);
    vec_free(&search.calls);
    return found;
}

// The stack comes first, since a blocked thread's registers are not known.
static struct recovery recovery_of(const struct machine *machine, unsigned number)
{
    struct value sp = machine->registers[R_SP];
    for (const struct save *save = machine->saves; save < machine->saves + machine->save_count;
         save++)
        if (value_is_initial(save->content, number) && save->address.base == R_SP &&
            (!value_is_based_on(sp, R_SP) || save->address.offset >= sp.offset))
            return (struct recovery){ .kind = RECOVER_AT_CFA, .offset = save->address.offset };
    if (!value_is_initial(machine->registers[number], number))
        return (struct recovery){ .kind = RECOVER_UNDEFINED };
    return number == R_LR ? (struct recovery){ .kind = RECOVER_IS_REGISTER, .base = R_LR }
                          : (struct recovery){ .kind = RECOVER_SAME };
}

static bool row_of(const struct machine *machine, struct unwind_row *row)
{
    *row = (struct unwind_row){ 0 };
    row->registers[R_PC] = recovery_of(machine, R_LR);
    for (unsigned i = 0; i < R_PC; i++)
        if (PRESERVED_REGISTERS >> i & 1)
            row->registers[i] = recovery_of(machine, i);
    // Another way here may have passed an alloca, which only the frame pointer is proof against.
    struct value fp = machine->registers[R_FP];
    bool has_record = value_is_based_on(fp, R_SP) && row->registers[R_FP].kind == RECOVER_AT_CFA &&
                      row->registers[R_FP].offset == fp.offset;
    uint8_t base = has_record ? R_FP : R_SP;
    row->cfa = (struct recovery){ .kind = RECOVER_IS_REGISTER, .base = base };
    row->cfa_addend = value_distance(machine->registers[base], (struct value){ 0 });
    return value_is_based_on(machine->registers[base], R_SP) && row->cfa_addend >= 0 &&
           row->registers[R_PC].kind != RECOVER_UNDEFINED;
}

bool code_exact_row(struct code_sections sections, uint64_t start, uint64_t limit, uint64_t address,
                    struct unwind_row *row)
{
    if (ends_resolver(sections, limit - INSTRUCTION_SIZE)) // it is entered with a frame
        return code_epilogue_row(sections, address, row);
    struct machine machine;
    return (run_to(sections, start, limit, address, &machine) && row_of(&machine, row)) ||
           nearby_epilogue_row(sections, address, row);
}

// An epilogue takes sp from the frame pointer only if its distance varies.
static bool moves_stack_freely(struct code_sections sections, uint64_t start, uint64_t limit)
{
    for (uint64_t address = start; address < limit; address += INSTRUCTION_SIZE) {
        struct instruction next = instruction_at(sections, address);
        if (next.written >> R_SP & 1 && (next.kind == INSTRUCTION_OTHER || next.base != R_SP))
            return true;
    }
    return false;
}

struct frame_extent frame_extent_at(struct code_sections sections, uint64_t start, uint64_t limit,
                                    uint64_t address)
{
    struct frame_extent unbounded = { 0, FRAME_UNBOUNDED };
    struct machine machine;
    if (!run_to(sections, start, limit, address, &machine) ||
        moves_stack_freely(sections, start, limit))
        return unbounded;
    struct value sp = machine.registers[R_SP], fp = machine.registers[R_FP];
    uint64_t distance = (uint64_t)value_distance(sp, fp);
    return value_is_based_on(sp, R_SP) && value_is_based_on(fp, R_SP) && distance <= LARGEST_FRAME
               ? (struct frame_extent){ (int32_t)distance, 0 }
               : unbounded;
}

static bool bounds_function(struct code_sections sections, uint64_t address)
{
    struct instruction next = instruction_at(sections, address);
    return !code_at(sections, address).size || instruction_sets_frame_pointer(&next);
}

struct frame_extent frame_extent_in(struct section code, uint64_t address)
{
    struct code_sections sections = { &code, 1 };
    uint64_t start = address - INSTRUCTION_SIZE, limit = address + INSTRUCTION_SIZE;
    while (!bounds_function(sections, start))
        start -= INSTRUCTION_SIZE;
    while (!bounds_function(sections, limit))
        limit += INSTRUCTION_SIZE;
    return frame_extent_at(sections, start, limit, address);
}
