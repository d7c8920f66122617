// Derives a row by running the code on to a return.
#include "arch/aarch64/epilogue.h"

#include "arch/aarch64/machine.h"
#include "base/hash.h"
#include "base/vec.h"

enum {
    MOST_INSTRUCTIONS = 40000,
    MOST_NEARBY_INSTRUCTIONS = 200,
    MOST_PATHS = 64
};

struct path {
    uint64_t address;
    struct machine machine;
};

struct search {
    struct code_sections sections;
    bool is_nearby;
    VEC(struct path) waiting;
    struct u64_map visited;
};

static const struct instruction pop_pair = {
    .kind = INSTRUCTION_ADD, .data = { R_SP, NO_REGISTER }, .base = R_SP, .amount = 16
};

static struct recovery recovery_of(struct value value, struct value cfa)
{
    if (value.base >= R_PC || (!value.is_loaded && value.offset))
        return (struct recovery){ .kind = RECOVER_UNDEFINED };
    if (value.is_loaded && value.base == cfa.base)
        return (struct recovery){ .kind = RECOVER_AT_CFA, .offset = value_distance(cfa, value) };
    return (struct recovery){ .kind = value.is_loaded ? RECOVER_AT_REGISTER : RECOVER_IS_REGISTER,
                              .base = value.base,
                              .offset = value.offset };
}

static bool row_at_return(const struct machine *machine, uint8_t link, struct unwind_row *row)
{
    struct value cfa = machine->registers[R_SP];
    *row = (struct unwind_row){ .cfa = { .kind = RECOVER_IS_REGISTER, .base = cfa.base },
                                .cfa_addend = cfa.offset };
    row->registers[R_PC] = recovery_of(machine->registers[link], cfa);
    for (unsigned i = 0; i < R_PC; i++)
        if (PRESERVED_REGISTERS >> i & 1 && !value_is_initial(machine->registers[i], i))
            row->registers[i] = recovery_of(machine->registers[i], cfa);
    // Interpreters also use `ret` to jump: to an address from the heap, or leaving a frame behind.
    enum recovery_kind source = row->registers[R_PC].kind;
    return cfa.base < R_PC && !cfa.is_loaded && (cfa.base != R_SP || cfa.offset >= 0) &&
           (source == RECOVER_AT_CFA || source == RECOVER_IS_REGISTER);
}

// Lazy binding has one frame across two pieces of code. The PLT's first stub pushes two words and
// jumps to the loader's resolver, which pops them just before it jumps to the function.
static bool ends_binding_stub(struct code_sections sections, uint64_t jump)
{
    // stp x16, x30, [sp, #-16]!
    return instruction_word(code_at(sections, jump - UINT64_C(4) * INSTRUCTION_SIZE), 0) ==
           0xa9bf7bf0;
}

bool ends_resolver(struct code_sections sections, uint64_t jump)
{
    // ldp x17, x30, [sp], #16
    return instruction_word(code_at(sections, jump - INSTRUCTION_SIZE), 0) == 0xa8c17bf1;
}

// A linker's stub sets x16, and jumps through that or x17. A switch adds to its table's address.
static bool ends_stub(struct code_sections sections, uint64_t address, uint8_t through)
{
    uint64_t before = address - INSTRUCTION_SIZE;
    if (is_hint(instruction_word(code_at(sections, before), 0)))
        before -= INSTRUCTION_SIZE;
    struct instruction last = instruction_at(sections, before);
    return (through == R_VENEER || through == R_VENEER + 1) && last.kind != INSTRUCTION_OTHER &&
           last.written == REGISTER_BIT(R_VENEER);
}

// Takes a conditional branch forwards first, since that leaves loops soonest.
static void branch(struct search *search, struct path *path, uint64_t target)
{
    uint64_t sooner = MAX(target, path->address);
    path->address = MIN(target, path->address);
    if (search->waiting.len < MOST_PATHS)
        vec_push(&search->waiting, *path);
    path->address = sooner;
}

static bool follow(struct search *search, struct path *path, struct unwind_row *row)
{
    size_t most = search->is_nearby ? MOST_NEARBY_INSTRUCTIONS : MOST_INSTRUCTIONS;
    while (search->visited.count < most) {
        uint64_t address = path->address;
        struct instruction next = instruction_at(search->sections, address);
        if (next.kind == INSTRUCTION_TRAP || (search->is_nearby && instruction_calls(&next)) ||
            (*u64_map_slot(&search->visited, address))++)
            return false;
        if (next.kind == INSTRUCTION_RETURN)
            return row_at_return(&path->machine, next.base, row);
        if (next.kind == INSTRUCTION_JUMP_REGISTER) {
            if (ends_binding_stub(search->sections, address))
                machine_execute(&path->machine, &pop_pair);
            return (ends_stub(search->sections, address, next.base) ||
                    ends_resolver(search->sections, address)) &&
                   row_at_return(&path->machine, R_LR, row);
        }
        machine_execute(&path->machine, &next);
        path->address = next.kind == INSTRUCTION_JUMP ? next.target : address + INSTRUCTION_SIZE;
        if (next.kind == INSTRUCTION_BRANCH)
            branch(search, path, next.target);
    }
    return false;
}

static bool find_return(struct search search, uint64_t address, struct unwind_row *row)
{
    struct path path = { .address = address };
    machine_init(&path.machine);
    bool found;
    while (!(found = follow(&search, &path, row)) && search.waiting.len)
        path = search.waiting.items[--search.waiting.len];
    vec_free(&search.waiting);
    u64_map_deinit(&search.visited);
    return found;
}

bool code_epilogue_row(struct code_sections sections, uint64_t address, struct unwind_row *row)
{
    return find_return((struct search){ .sections = sections }, address, row);
}

bool nearby_epilogue_row(struct code_sections sections, uint64_t address, struct unwind_row *row)
{
    return find_return((struct search){ .sections = sections, .is_nearby = true }, address, row);
}
