// arch/entry_patch.h has the drawing. Here the jump is one instruction, so one is moved, and the
// sixth argument is x5. A stub uses only x16, x17 and the flags, which no call preserves.
//
// The landing pad is a `bti`, or an instruction that signs the return address. The stub takes that
// signature off before it leaves for the handler, and `original` begins with the pad again.
//
//     before                 after                the stub of GATE_COUNTDOWN
//
//     paciasp                paciasp              header, operands
//     cbz x0, none           b   gate             slow:     autiasp
//     stp x29, x30, ...  back: stp x29, x30, ...            adr x5, header
//     ...                    ...                            ldr x16, [x5, handler]; br x16
//                                                 original: paciasp; b moved
//                                                 gate:     x17 = countdown - x0; b.ls slow
//                                                           countdown = x17
//                                                 moved:    cbz x0, far
//                                                           b back
//                                                 far:      b none
#include "arch/entry_patch.h"

#include "arch/aarch64/instruction.h"
#include "base/hash.h"

// What a gate loads, after the header and the caller's data.
struct operands {
    uint64_t table; // the filter or the flag
    int32_t countdown;
    uint32_t filter_mask;
};

enum {
    OPERANDS_OFFSET = sizeof(struct stub_header) + STUB_DATA_SIZE,
    SLOW_OFFSET = OPERANDS_OFFSET + sizeof(struct operands),
    GATE_OFFSET = 64,
    LONGEST_SCAN = 64 << 10
};

#define BTI_C 0xd503245fU
#define PACIASP 0xd503233fU
#define PACIBSP 0xd503237fU
#define PACM 0xd50324ffU
#define SIGN_TO_AUTHENTICATE 0x80U // makes autiasp of paciasp, and autibsp of pacibsp

static bool is_bti(uint32_t word)
{
    return (word & ~0xc0U) == (BTI_C & ~0xc0U);
}

static bool signs(uint32_t word)
{
    return word == PACIASP || word == PACIBSP;
}

// `pacm`, `paciasppc` and their kin, whose signature is good for one place only.
static bool signs_with_own_address(uint32_t word)
{
    return word == PACM || (word & 0xffffdbff) == 0xdac183fe;
}

static bool is_literal_load(uint32_t word)
{
    return (word & 0x3b000000) == 0x18000000;
}

static bool is_direct_branch(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_CALL || instruction_jumps_to_target(instruction);
}

static struct instruction instruction_in(struct bytes code, uint64_t offset)
{
    return instruction_of(instruction_word(code, offset / INSTRUCTION_SIZE), offset);
}

void entry_list_callees(uint64_t address, struct bytes body, u64_vec *callees)
{
    for (size_t at = 0; at < MIN(body.size, LONGEST_SCAN); at += INSTRUCTION_SIZE) {
        struct instruction instruction = instruction_in(body, at);
        if (is_direct_branch(&instruction) && instruction.target >= body.size)
            vec_push(callees, address + instruction.target);
    }
}

// Whether any path from `start` calls through a pointer, or into another section such as the PLT.
static bool reaches_unknown_code(struct bytes section, size_t start)
{
    AUTO_VEC u64_vec paths = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map seen = { 0 };
    vec_push(&paths, start);
    while (paths.len && seen.count < LONGEST_SCAN) {
        uint64_t at = paths.items[--paths.len];
        if (at >= section.size)
            return true;
        if ((*u64_map_slot(&seen, at))++)
            continue;
        struct instruction instruction = instruction_in(section, at);
        // A jump through any other register may be a switch.
        bool is_tail_call = instruction.kind == INSTRUCTION_JUMP_REGISTER &&
                            (instruction.base == R_VENEER || instruction.base == R_VENEER + 1);
        if (is_tail_call || instruction.kind == INSTRUCTION_CALL_REGISTER)
            return true;
        if (is_direct_branch(&instruction))
            vec_push(&paths, instruction.target);
        if (instruction_goes_on(&instruction))
            vec_push(&paths, at + INSTRUCTION_SIZE);
    }
    return paths.len > 0;
}

// It may take a constant among the code for a branch.
static bool is_called_directly(struct bytes section, size_t start)
{
    for (size_t at = 0; at < section.size; at += INSTRUCTION_SIZE) {
        struct instruction instruction = instruction_in(section, at);
        if (is_direct_branch(&instruction) && instruction.target == start)
            return true;
    }
    return false;
}

bool entry_callers_may_keep_registers(struct bytes section, size_t start)
{
    return !reaches_unknown_code(section, start) && is_called_directly(section, start);
}

bool entry_examine(struct movable_entry *entry, struct bytes code, uint64_t size)
{
    uint32_t first = instruction_word(code, 0);
    bool has_pad = is_bti(first) || signs(first);
    *entry = (struct movable_entry){ .kept = has_pad ? INSTRUCTION_SIZE : 0,
                                     .movable = INSTRUCTION_SIZE };
    // Hand-written code may have no size.
    if (MIN(size ? size : code.size, code.size) < entry->kept + (size_t)INSTRUCTION_SIZE)
        return false;
    // The pad follows the instruction that is moved, for entry_make_patch.
    uint32_t words[] = { instruction_word(code, has_pad), has_pad ? first : BTI_C };
    memcpy(entry->code, words, sizeof words);
    // A call would lose the return address, which nothing has saved yet.
    struct instruction instruction = instruction_of(words[0], 0);
    return !instruction_calls(&instruction) && !signs_with_own_address(words[0]);
}

// Only one instruction is ever moved: later ones may find x16 in use.
void entry_lengthen(struct movable_entry *entry)
{
    (void)entry;
}

struct assembler {
    uint8_t *bytes;
    uint64_t address; // of bytes[0]
    size_t at;
    bool failed;
};

static void emit(struct assembler *out, uint32_t word)
{
    memcpy(out->bytes + out->at, &word, sizeof word);
    out->at += sizeof word;
}

// A signed number, as a field of so many bits.
static uint32_t field(struct assembler *out, int64_t value, unsigned bits)
{
    out->failed |= ((uint64_t)value + (UINT64_C(1) << (bits - 1))) >> bits != 0;
    return (uint32_t)value & ((1U << bits) - 1);
}

static int64_t words_to(const struct assembler *out, uint64_t target)
{
    return (int64_t)(target - (out->address + out->at)) / INSTRUCTION_SIZE;
}

static void emit_jump(struct assembler *out, uint64_t target)
{
    emit(out, 0x14000000 | field(out, words_to(out, target), 26));
}

// For a conditional branch or a load, of a place in the stub.
static void emit_near(struct assembler *out, uint32_t word, size_t offset)
{
    emit(out, word | field(out, words_to(out, out->address + offset), 19) << 5);
}

// `adr` with bytes, or `adrp` with pages.
static void emit_adr(struct assembler *out, uint32_t word, int64_t distance)
{
    uint32_t bits = field(out, distance, 21);
    emit(out, word | (bits & 3) << 29 | (bits >> 2) << 5);
}

static void emit_address(struct assembler *out, uint32_t number, uint64_t target)
{
    emit_adr(out, 0x90000000 | number,
             (int64_t)((target >> 12) - ((out->address + out->at) >> 12)));
    if (target & 0xfff)
        emit(out, 0x91000000 | (uint32_t)(target & 0xfff) << 10 | number << 5 | number); // add
}

#define OPERAND(name) (OPERANDS_OFFSET + offsetof(struct operands, name))

// Leaves the countdown's address in x16, and in x17 what is left of it after the argument.
static void emit_count(struct assembler *out, uint32_t argument)
{
    emit(out, 0xd53bd050);                          // mrs   x16, tpidr_el0
    emit_near(out, 0x98000011, OPERAND(countdown)); // ldrsw x17
    emit(out, 0x8b110210);                          // add   x16, x16, x17
    emit(out, 0xf9400211);                          // ldr   x17, [x16]
    emit(out, 0xeb000231 | argument << 16);         // subs  x17, x17, argument
    emit_near(out, 0x54000009, SLOW_OFFSET);        // b.ls
}

static void emit_unsigning(struct assembler *out, uint32_t pad)
{
    if (signs(pad))
        emit(out, pad | SIGN_TO_AUTHENTICATE);
}

static void emit_gate(struct assembler *out, const struct stub_plan *plan, uint32_t pad)
{
    switch (plan->gate) {
    case GATE_NONE:
        emit_jump(out, out->address + SLOW_OFFSET);
        break;
    case GATE_COUNTDOWN:
        emit_count(out, 0);
        emit(out, 0xf9000211); // str x17, [x16]
        break;
    case GATE_FILTER:
        emit_near(out, 0x58000010, OPERAND(table));                 // ldr  x16
        emit_near(out, 0x18000011, OPERAND(filter_mask));           // ldr  w17
        emit(out, 0x8a400231 | (uint32_t)plan->filter_shift << 10); // and  x17, x17, x0, lsr shift
        emit(out, 0x38716a10);                                      // ldrb w16, [x16, x17]
        emit_near(out, 0x35000010, SLOW_OFFSET);                    // cbnz w16
        break;
    case GATE_REPORT:
        emit_near(out, 0x58000010, OPERAND(table)); // ldr  x16
        emit(out, 0x39400210);                      // ldrb w16, [x16]
        emit_near(out, 0x35000010, SLOW_OFFSET);    // cbnz w16
        emit_count(out, 1);
        emit(out, 0xf1000231 | (uint32_t)plan->extra << 10); // subs x17, x17, extra
        emit_near(out, 0x54000009, SLOW_OFFSET);             // b.ls
        emit(out, 0xf9000211);                               // str  x17, [x16]
        emit_unsigning(out, pad);
        emit(out, 0xd65f03c0); // ret
        break;
    }
}

static void emit_literal_load(struct assembler *out, uint32_t word, uint64_t address)
{
    // The same loads from [x16]: w, x, a signed word and a prefetch; then s, d, q and none.
    static const uint32_t loads[2][4] = { { 0xb9400200, 0xf9400200, 0xb9800200, 0xf9800200 },
                                          { 0xbd400200, 0xfd400200, 0x3dc00200, 0 } };
    emit_address(out, R_VENEER, address + (uint64_t)((int32_t)(word << 8 & ~0x1fffU) >> 11));
    emit(out, loads[word >> 26 & 1][word >> 30] | (word & 31));
}

static void emit_moved(struct assembler *out, uint32_t word, struct stub_origin *origin)
{
    struct instruction instruction = instruction_of(word, origin->entry);
    if (is_literal_load(word)) {
        emit_literal_load(out, word, origin->entry);
    } else if (instruction.kind == INSTRUCTION_ADDRESS) {
        emit_address(out, word & 31, instruction.target);
    } else if (instruction.kind == INSTRUCTION_JUMP) {
        emit_jump(out, instruction.target);
    } else if (instruction.kind == INSTRUCTION_BRANCH) {
        // It reaches 1 MB at most, and a test of a bit only 32 KB. So it skips to a jump.
        uint32_t distance = (word & 0x7e000000) == 0x36000000 ? 0x3fff << 5 : 0x7ffff << 5;
        emit(out, (word & ~distance) | 2 << 5);
    } else {
        emit(out, word);
    }
    origin->runs[0] = (struct stub_run){ out->at, INSTRUCTION_SIZE };
    emit_jump(out, origin->entry + INSTRUCTION_SIZE);
    if (instruction.kind == INSTRUCTION_BRANCH) {
        origin->runs[1] = (struct stub_run){ out->at, 0 };
        emit_jump(out, instruction.target);
    }
}

bool entry_make_patch(const struct movable_entry *entry, const struct stub_plan *plan,
                      struct entry_patch *patch)
{
    uint64_t stub = plan->stub, jump_address = plan->function + entry->kept;
    struct bytes code = { entry->code, sizeof entry->code };
    uint32_t moved = instruction_word(code, 0), pad = instruction_word(code, 1);
    // The rest of the stub stays 0, which is no instruction.
    *patch = (struct entry_patch){ .origin = { .stub = stub, .entry = jump_address } };
    memcpy(patch->before, &moved, sizeof patch->before);
    struct operands operands = { plan->gate == GATE_FILTER ? plan->filter : plan->flag,
                                 plan->countdown, plan->filter_mask };
    memcpy(patch->stub + OPERANDS_OFFSET, &operands, sizeof operands);

    struct assembler out = { patch->stub, stub, GATE_OFFSET, false };
    emit_gate(&out, plan, pad);
    uint64_t after_gate = stub + out.at;
    emit_moved(&out, moved, &patch->origin);

    out.at = SLOW_OFFSET;
    emit_unsigning(&out, pad);
    emit_adr(&out, 0x10000005, -(int64_t)out.at);                             // adr x5
    emit(&out, 0xf94000b0 | offsetof(struct stub_header, handler) / 8 << 10); // ldr x16, [x5, ...]
    emit(&out, 0xd61f0200);                                                   // br  x16

    struct stub_header header = { .original = stub + out.at, .handler = plan->handler };
    memcpy(patch->stub, &header, sizeof header);
    emit(&out, pad);
    emit_jump(&out, after_gate);

    struct assembler jump = { patch->after, jump_address, 0, false };
    emit_jump(&jump, stub + GATE_OFFSET);
    return !out.failed && !jump.failed;
}
