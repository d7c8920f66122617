#include "arch/aarch64/machine.h"

static const struct value unknown = { .base = BASE_UNKNOWN };

void machine_init(struct machine *machine)
{
    for (unsigned number = 0; number < R_PC; number++)
        machine->registers[number] = (struct value){ .base = (uint8_t)number };
    machine->save_count = 0;
}

static struct value value_in(const struct machine *machine, uint8_t number)
{
    return number < R_PC ? machine->registers[number] : unknown;
}

static struct value plus(struct value value, uint64_t amount)
{
    if (value.base == BASE_UNKNOWN || (value.is_loaded && amount))
        return unknown;
    value.offset = (int64_t)((uint64_t)value.offset + amount);
    return value;
}

static bool is_followed(struct value address)
{
    return address.base < R_PC && !address.is_loaded;
}

static struct save *find_save(struct machine *machine, struct value address)
{
    for (struct save *save = machine->saves; save < machine->saves + machine->save_count; save++)
        if (save->address.base == address.base && save->address.offset == address.offset)
            return save;
    return NULL;
}

static struct value load(struct machine *machine, struct value address)
{
    if (!is_followed(address))
        return unknown;
    const struct save *save = find_save(machine, address);
    if (save)
        return save->content;
    // Nothing lay below the stack pointer when the run began.
    return address.base == R_SP && address.offset < 0
               ? unknown
               : (struct value){ address.base, true, address.offset };
}

static void store(struct machine *machine, struct value address, uint8_t number)
{
    if (!is_followed(address))
        return;
    struct save *save = find_save(machine, address);
    bool is_needed = (PRESERVED_REGISTERS | REGISTER_BIT(R_LR)) >> number & 1;
    if (!save && is_needed && machine->save_count < MOST_SAVES)
        save = &machine->saves[machine->save_count++];
    if (save)
        *save = (struct save){ address, value_in(machine, number) };
}

// A frame of over 4 KB may have its size built up in a register.
static struct value result_of(const struct machine *machine, const struct instruction *instruction)
{
    struct value base = value_in(machine, instruction->base);
    struct value added = value_in(machine, instruction->data[1]);
    struct value before = value_in(machine, instruction->data[0]);
    uint64_t amount = (uint64_t)instruction->amount;
    if (instruction->kind == INSTRUCTION_ADD)
        return plus(base, amount);
    if (instruction->kind == INSTRUCTION_ADD_REGISTER && added.base == BASE_ZERO)
        return plus(base, amount * (uint64_t)added.offset);
    if (instruction->kind == INSTRUCTION_INSERT && before.base == BASE_ZERO)
        amount |= (uint64_t)before.offset & ~(UINT64_C(0xffff) << instruction->size);
    else if (instruction->kind != INSTRUCTION_CONSTANT)
        return unknown;
    return (struct value){ .base = BASE_ZERO, .offset = (int64_t)amount };
}

void machine_execute(struct machine *machine, const struct instruction *instruction)
{
    struct value base = value_in(machine, instruction->base);
    struct value results[] = { result_of(machine, instruction), unknown };
    for (unsigned i = 0; i < ARRAY_LEN(results); i++) {
        struct value address = plus(base, (uint64_t)instruction->amount + i * WORD_SIZE);
        if (instruction->kind == INSTRUCTION_LOAD)
            results[i] = load(machine, address);
        if (instruction->kind == INSTRUCTION_STORE && instruction->size > i * WORD_SIZE)
            store(machine, address, instruction->data[i]);
    }
    for (register_set left = instruction->written; left; left &= left - 1)
        machine->registers[__builtin_ctzll(left)] = unknown;
    if (instruction->step)
        machine->registers[instruction->base] = plus(base, (uint64_t)(int64_t)instruction->step);
    unsigned count =
        instruction->kind == INSTRUCTION_LOAD ? 2 : instruction->kind != INSTRUCTION_STORE;
    for (unsigned i = 0; i < count; i++)
        if (instruction->data[i] != NO_REGISTER)
            machine->registers[instruction->data[i]] = results[i];
}
