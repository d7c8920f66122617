// The groups and fields are those of the A64 encoding index in Arm's reference manual.
#include "arch/aarch64/instruction.h"

#define CALL_CLOBBERED (REGISTER_BIT(R_SP) - 1 - PRESERVED_REGISTERS)

static uint32_t field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    return (int32_t)(word << (32 - low - width)) >> (32 - width);
}

// Number 31 is the stack pointer in some fields, and the zero register in the others.
static uint8_t register_or_sp(uint32_t word, unsigned low)
{
    return (uint8_t)field(word, low, 5);
}

static uint8_t register_or_zero(uint32_t word, unsigned low)
{
    return field(word, low, 5) == R_SP ? NO_REGISTER : register_or_sp(word, low);
}

static register_set set_of(unsigned number)
{
    return number < R_PC ? REGISTER_BIT(number) : 0;
}

static struct instruction plain(enum instruction_kind kind, register_set written)
{
    return (struct instruction){
        .kind = kind, .data = { NO_REGISTER, NO_REGISTER }, .base = NO_REGISTER, .written = written
    };
}

static struct instruction giving(enum instruction_kind kind, uint8_t result, uint8_t base,
                                 int64_t amount)
{
    struct instruction made =
        plain(result == NO_REGISTER ? INSTRUCTION_OTHER : kind, set_of(result));
    made.data[0] = result;
    made.base = base;
    made.amount = amount;
    return made;
}

static struct instruction changing(uint8_t result)
{
    return plain(INSTRUCTION_OTHER, set_of(result));
}

static struct instruction wide_move(uint32_t word)
{
    unsigned operation = field(word, 29, 2), shift = 16 * field(word, 21, 2);
    uint64_t bits = (uint64_t)field(word, 5, 16) << shift;
    uint8_t result = register_or_zero(word, 0);
    if (operation == 3) {
        struct instruction insert = giving(INSTRUCTION_INSERT, result, NO_REGISTER, (int64_t)bits);
        insert.size = (uint8_t)shift;
        return insert;
    }
    bits = operation ? bits : ~bits;
    return giving(INSTRUCTION_CONSTANT, result, NO_REGISTER,
                  (int64_t)(word >> 31 ? bits : (uint32_t)bits));
}

static struct instruction with_immediate(uint32_t word, uint64_t address)
{
    uint8_t result = register_or_zero(word, 0);
    switch (field(word, 23, 3)) {
    case 0:
    case 1: {
        uint64_t distance = (uint64_t)signed_field(word, 5, 19) << 2 | field(word, 29, 2);
        uint64_t target =
            word >> 31 ? (address >> 12 << 12) + (distance << 12) : address + distance;
        return giving(INSTRUCTION_ADDRESS, result, NO_REGISTER, (int64_t)target);
    }
    case 2: {
        int64_t amount = field(word, 10, 12) << 12 * field(word, 22, 1);
        return giving(word >> 31 ? INSTRUCTION_ADD : INSTRUCTION_OTHER,
                      field(word, 29, 1) ? result : register_or_sp(word, 0),
                      register_or_sp(word, 5), field(word, 30, 1) ? -amount : amount);
    }
    case 4: // logical, as in the realignment of a stack
        return changing(field(word, 29, 2) == 3 ? result : register_or_sp(word, 0));
    case 5:
        return wide_move(word);
    default:
        return changing(result);
    }
}

static struct instruction with_registers(uint32_t word)
{
    uint8_t result = register_or_zero(word, 0), second = register_or_zero(word, 16);
    if ((word & 0xffe0ffe0) == 0xaa0003e0 && second != NO_REGISTER) // mov
        return giving(INSTRUCTION_ADD, result, second, 0);
    // A conditional comparison, or the signing of a pointer, which still points to the same.
    if ((word & 0x1fe00000) == 0x1a400000 || (word & 0xffff0000) == 0xdac10000)
        return changing(NO_REGISTER);
    if ((word & 0x3fe00000) != 0x0b200000) // not the form that takes sp
        return changing(result);
    bool is_whole = word >> 31 && field(word, 10, 6) == 030 && second != NO_REGISTER;
    struct instruction sum =
        giving(is_whole ? INSTRUCTION_ADD_REGISTER : INSTRUCTION_OTHER, register_or_sp(word, 0),
               register_or_sp(word, 5), field(word, 30, 1) ? -1 : 1);
    sum.data[1] = second;
    return sum;
}

static struct instruction going_to(enum instruction_kind kind, uint64_t address, int64_t distance)
{
    struct instruction made = plain(kind, kind == INSTRUCTION_CALL ? CALL_CLOBBERED : 0);
    made.target = address + (uint64_t)distance * INSTRUCTION_SIZE;
    return made;
}

// Each has forms that check a signature first.
static struct instruction through_register(uint32_t word)
{
    static const enum instruction_kind kinds[] = { INSTRUCTION_JUMP_REGISTER,
                                                   INSTRUCTION_CALL_REGISTER, INSTRUCTION_RETURN };
    unsigned operation = field(word, 21, 3);
    if (operation >= ARRAY_LEN(kinds))
        return plain(INSTRUCTION_TRAP, 0);
    struct instruction made = plain(kinds[operation], operation == 1 ? CALL_CLOBBERED : 0);
    made.base = field(word, 5, 5) == R_SP ? R_LR : register_or_sp(word, 5);
    return made;
}

static struct instruction control(uint32_t word, uint64_t address)
{
    if ((word & 0x7c000000) == 0x14000000)
        return going_to(word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP, address,
                        signed_field(word, 0, 26));
    if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) // cbz, b.cond
        return going_to(INSTRUCTION_BRANCH, address, signed_field(word, 5, 19));
    if ((word & 0x7e000000) == 0x36000000) // tbz
        return going_to(INSTRUCTION_BRANCH, address, signed_field(word, 5, 14));
    if ((word & 0xfe000000) == 0xd6000000)
        return through_register(word);
    if ((word & 0xffe0001f) == 0xd4000001)
        return plain(INSTRUCTION_SYSTEM_CALL, set_of(0));
    // yield and wfe; and isb and sb, which runtimes prefer because they take some time.
    if (word == 0xd503203f || word == 0xd503205f || word == 0xd5033fdf || word == 0xd50330ff)
        return plain(INSTRUCTION_PAUSE, 0);
    if (word >> 24 == 0xd5)
        return changing(field(word, 21, 1) ? register_or_zero(word, 0) : NO_REGISTER);
    return plain(INSTRUCTION_TRAP, 0);
}

enum indexing {
    INDEX_AFTER = 1,
    INDEX_BEFORE = 3
};

// Of one register or two, each of `size` bytes. Other values of `indexing` leave the base as it is.
static struct instruction transfer(uint32_t word, bool loads, unsigned count, unsigned size,
                                   int64_t offset, unsigned indexing)
{
    bool is_general = !field(word, 26, 1), moves_base = indexing & 1;
    struct instruction made = plain(loads ? INSTRUCTION_LOAD : INSTRUCTION_STORE, 0);
    made.base = register_or_sp(word, 5);
    made.size = (uint8_t)(count * size);
    made.amount = indexing == INDEX_AFTER ? 0 : offset;
    made.step = moves_base ? (int32_t)offset : 0;
    made.written = moves_base ? set_of(made.base) : 0;
    for (unsigned i = 0; is_general && i < count; i++) {
        uint8_t number = register_or_zero(word, 10 * i);
        made.data[i] = size == WORD_SIZE ? number : NO_REGISTER;
        made.written |= loads ? set_of(number) : 0;
    }
    return made;
}

static struct instruction single_transfer(uint32_t word)
{
    unsigned operation = field(word, 22, 2), is_vector = field(word, 26, 1);
    unsigned size = is_vector && operation & 2 ? 16 : 1U << field(word, 30, 2);
    bool loads = is_vector ? operation & 1 : operation != 0;
    register_set result = is_vector ? 0 : set_of(register_or_zero(word, 0));
    bool is_unusual = !field(word, 24, 1) && field(word, 21, 1);
    if (is_unusual && field(word, 10, 2) == 0) // atomic
        return plain(INSTRUCTION_STORE, result);
    if (is_unusual && field(word, 10, 1)) // through a signed pointer
        return plain(INSTRUCTION_LOAD,
                     result | (field(word, 11, 1) ? set_of(register_or_sp(word, 5)) : 0));
    if (!is_vector && size == WORD_SIZE && operation == 2) // prefetch
        return changing(NO_REGISTER);
    if (is_unusual) // with an index
        return plain(loads ? INSTRUCTION_LOAD : INSTRUCTION_STORE, loads ? result : 0);
    if (field(word, 24, 1))
        return transfer(word, loads, 1, size, (int64_t)field(word, 10, 12) * size, 0);
    return transfer(word, loads, 1, size, signed_field(word, 12, 9), field(word, 10, 2));
}

static struct instruction exclusive_transfer(uint32_t word)
{
    bool is_ordered = field(word, 23, 1), is_pair = field(word, 21, 1);
    register_set status = set_of(register_or_zero(word, 16));
    if (is_pair && (is_ordered || !(word >> 31))) // compare and swap
        return plain(INSTRUCTION_STORE,
                     is_ordered ? status : (status | status << 1) & ~set_of(R_SP));
    if (!field(word, 22, 1))
        return plain(INSTRUCTION_STORE, is_ordered ? 0 : status);
    return plain(INSTRUCTION_LOAD, set_of(register_or_zero(word, 0)) |
                                       (is_pair ? set_of(register_or_zero(word, 10)) : 0));
}

static struct instruction with_memory(uint32_t word)
{
    bool is_vector = field(word, 26, 1), loads = field(word, 22, 1);
    register_set first = set_of(register_or_zero(word, 0)), base = set_of(register_or_sp(word, 5));
    if ((word & 0x3a000000) == 0x28000000) {
        unsigned size = is_vector ? 4U << field(word, 30, 2) : word >> 31 ? 8 : 4;
        return transfer(word, loads, 2, size, signed_field(word, 15, 7) * size, field(word, 23, 2));
    }
    if ((word & 0x3a000000) == 0x38000000)
        return single_transfer(word);
    if ((word & 0x3b000000) == 0x18000000) // of a literal
        return plain(INSTRUCTION_LOAD, is_vector || word >> 30 == 3 ? 0 : first);
    if ((word & 0x3f000000) == 0x08000000)
        return exclusive_transfer(word);
    if ((word & 0xbe000000) == 0x0c000000) // of several vectors
        return plain(loads ? INSTRUCTION_LOAD : INSTRUCTION_STORE, field(word, 23, 1) ? base : 0);
    if ((word & 0x3b200c00) == 0x19000400) // of a whole block
        return plain(INSTRUCTION_STORE, first | base | set_of(register_or_zero(word, 16)));
    return field(word, 22, 2) ? plain(INSTRUCTION_LOAD, first) : plain(INSTRUCTION_STORE, 0);
}

static struct instruction with_vectors(uint32_t word)
{
    unsigned operation = field(word, 16, 3);
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    bool gives_integer = (converts && operation != 2 && operation != 3 && operation != 7) ||
                         (word & 0xbfe0ec00) == 0x0e002c00; // smov, umov
    return changing(gives_integer ? register_or_zero(word, 0) : NO_REGISTER);
}

static struct instruction with_scalable_vectors(uint32_t word)
{
    if ((word & 0xffa0f000) == 0x04205000) // addvl, addpl
        return changing(register_or_sp(word, 0));
    if ((word & 0xfe000000) == 0xe4000000)
        return plain(INSTRUCTION_STORE, 0);
    bool gives_integer = (word & 0xfffff000) == 0x04bf5000 || // rdvl
                         (word & 0xff20e000) == 0x0420e000 || // counts of elements
                         (word & 0xff3fc000) == 0x25208000 || // cntp
                         (word & 0xff38f800) == 0x25288800 || // incp
                         (word & 0xff2ee000) == 0x0520a000;   // lasta, clasta
    return changing(gives_integer ? register_or_zero(word, 0) : NO_REGISTER);
}

struct instruction instruction_of(uint32_t word, uint64_t address)
{
    unsigned group = field(word, 25, 4);
    if (address % INSTRUCTION_SIZE || !(word >> 16))
        return plain(INSTRUCTION_TRAP, 0);
    if (group >> 1 == 4)
        return with_immediate(word, address);
    if (group >> 1 == 5)
        return control(word, address);
    if ((group & 5) == 4)
        return with_memory(word);
    if ((group & 7) == 5)
        return with_registers(word);
    if ((group & 7) == 7)
        return with_vectors(word);
    return group == 2 ? with_scalable_vectors(word) : changing(NO_REGISTER);
}
