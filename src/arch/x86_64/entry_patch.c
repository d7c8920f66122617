// arch/entry_patch.h has the drawing. Here the landing pad is an endbr64, the jump is five bytes,
// and the sixth argument is r9. A gate may use rax and r11, in which no function of this kind
// expects anything.
//
//     before                        after                   the stub of GATE_COUNTDOWN
//
//     f3 0f 1e fa  endbr64          f3 0f 1e fa  endbr64     0  header
//     41 54        push r12         e9 .. .. .. ..          24  slow:     add  fs:[countdown], rdi
//     55           push rbp                      jmp gate                 lea  r9, [header]
//     48 89 fd     mov  rbp, rdi    fd           unused                   jmp  [r9 + handler]
//     53           push rbx         53     back: push rbx   64  gate:     sub  fs:[countdown], rdi
//     ...                           ...                                   jbe  slow
//                                                               original: push r12
//                                                                         push rbp
//                                                                         mov  rbp, rdi
//                                                                         jmp  back
#include "arch/entry_patch.h"

#include "base/hash.h"

#include <Zydis/Zydis.h>

enum {
    SLOW_OFFSET = sizeof(struct stub_header) + STUB_DATA_SIZE,
    GATE_OFFSET = 64,
    LONGEST_MOVED = 20, // one instruction, once rewritten
    LONGEST_SCAN = 64 << 10
};

static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

static bool decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, instruction));
}

static bool is_direct_branch(const ZydisDecodedInstruction *instruction)
{
    return instruction->raw.imm[0].is_relative;
}

static uint64_t branch_target(const ZydisDecodedInstruction *instruction, uint64_t address)
{
    return address + instruction->length + (uint64_t)instruction->raw.imm[0].value.s;
}

static bool is_plain_condition(const ZydisDecodedInstruction *instruction)
{
    bool is_long = instruction->opcode_map == ZYDIS_OPCODE_MAP_0F;
    return instruction->opcode >> 4 == (is_long ? 8 : 7);
}

static bool ends_flow(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_JMP ||
           instruction->mnemonic == ZYDIS_MNEMONIC_RET;
}

// Through the GOT, as code built with -fno-plt does it.
static bool calls_import(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_CALL && instruction->length == 6 &&
           instruction->opcode == 0xff && instruction->raw.modrm.reg == 2 &&
           instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE;
}

static bool can_move(const ZydisDecodedInstruction *instruction)
{
    if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL)
        return is_direct_branch(instruction) || calls_import(instruction);
    return !is_direct_branch(instruction) || ends_flow(instruction) ||
           is_plain_condition(instruction);
}

// Appends the target of each direct branch, as an offset from the start of `body`.
static void scan_branches(struct bytes body, u64_vec *offsets)
{
    ZydisDecodedInstruction instruction;
    for (size_t at = 0;
         at < MIN(body.size, LONGEST_SCAN) && decode(body.data + at, body.size - at, &instruction);
         at += instruction.length)
        if (is_direct_branch(&instruction))
            vec_push(offsets, branch_target(&instruction, at));
}

void entry_list_callees(uint64_t address, struct bytes body, u64_vec *callees)
{
    AUTO_VEC u64_vec offsets = { 0 };
    scan_branches(body, &offsets);
    vec_for_each (offset, &offsets)
        if (*offset >= body.size)
            vec_push(callees, address + *offset);
}

// Whether any path from `start` calls through a pointer, or into another section such as the PLT.
static bool reaches_unknown_code(struct bytes section, size_t start)
{
    AUTO_VEC u64_vec paths = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map seen = { 0 };
    vec_push(&paths, start);
    while (paths.len && seen.count < LONGEST_SCAN) {
        uint64_t at = paths.items[--paths.len];
        ZydisDecodedInstruction instruction;
        if (at >= section.size)
            return true;
        if ((*u64_map_slot(&seen, at))++ ||
            !decode(section.data + at, section.size - at, &instruction))
            continue;
        bool is_call = instruction.mnemonic == ZYDIS_MNEMONIC_CALL;
        // Any other jump through a pointer may be a switch.
        bool is_import = instruction.mnemonic == ZYDIS_MNEMONIC_JMP &&
                         instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE;
        if (is_direct_branch(&instruction))
            vec_push(&paths, branch_target(&instruction, at));
        else if (is_call || is_import)
            return true;
        if (!ends_flow(&instruction) && instruction.mnemonic != ZYDIS_MNEMONIC_UD2)
            vec_push(&paths, at + instruction.length);
    }
    return paths.len > 0;
}

// By bytes and not by instructions, so it may see a branch that is none.
static bool is_called_directly(struct bytes section, size_t start)
{
    for (size_t at = 0; at + ARCH_JUMP_SIZE <= section.size; at++) {
        uint8_t opcode = section.data[at];
        int32_t distance;
        memcpy(&distance, section.data + at + 1, sizeof distance);
        if (opcode == 0xe8 || opcode == 0xe9 ? at + ARCH_JUMP_SIZE + distance == start
                                             : opcode == 0xeb && at + 2 + (int8_t)distance == start)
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
    size = MIN(size, code.size);
    bool marked = code.size >= sizeof endbr64 && memcmp(code.data, endbr64, sizeof endbr64) == 0;
    entry->kept = marked ? sizeof endbr64 : 0;
    entry->moves_call = false;
    memset(entry->code, 0, sizeof entry->code);
    memcpy(entry->code, code.data + entry->kept, MIN(sizeof entry->code, code.size - entry->kept));

    // A function that is shorter than the jump must be followed by padding.
    size_t end = entry->kept;
    ZydisDecodedInstruction instruction;
    for (bool over = false; end < entry->kept + (size_t)ARCH_JUMP_SIZE; end += instruction.length) {
        if (!decode(code.data + end, code.size - end, &instruction) || !can_move(&instruction))
            return false;
        if (over && instruction.mnemonic != ZYDIS_MNEMONIC_NOP &&
            instruction.mnemonic != ZYDIS_MNEMONIC_INT3)
            return false;
        over |= ends_flow(&instruction);
        entry->moves_call |= instruction.mnemonic == ZYDIS_MNEMONIC_CALL;
    }
    AUTO_VEC u64_vec offsets = { 0 };
    scan_branches((struct bytes){ code.data, size }, &offsets);
    vec_for_each (offset, &offsets)
        if (*offset > entry->kept && *offset < end)
            return false;
    entry->movable = end - entry->kept;
    return true;
}

void entry_lengthen(struct movable_entry *entry)
{
    ZydisDecodedInstruction instruction;
    size_t end = 0;
    for (bool over = false; !over; over = ends_flow(&instruction)) {
        if (!decode(entry->code + end, sizeof entry->code - end, &instruction) ||
            instruction.mnemonic == ZYDIS_MNEMONIC_CALL || !can_move(&instruction))
            break;
        end += instruction.length;
    }
    entry->movable = MAX(entry->movable, end);
}

struct assembler {
    uint8_t *bytes;
    uint64_t address; // of bytes[0]
    size_t at, limit;
    bool failed;
};

static void emit(struct assembler *out, const void *bytes, size_t size)
{
    out->failed |= out->at + size > out->limit;
    if (!out->failed)
        memcpy(out->bytes + out->at, bytes, size);
    out->at += size;
}

#define EMIT(out, ...) emit(out, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static void emit_u32(struct assembler *out, uint32_t value)
{
    emit(out, &value, sizeof value);
}

// The distance to `target` from the end of an instruction with `trailing` more bytes.
static void emit_distance(struct assembler *out, uint64_t target, size_t trailing)
{
    int64_t distance = (int64_t)(target - (out->address + out->at + 4 + trailing));
    out->failed |= distance != (int32_t)distance;
    emit_u32(out, (uint32_t)distance);
}

static void emit_jump(struct assembler *out, uint64_t target)
{
    EMIT(out, 0xe9);
    emit_distance(out, target, 0);
}

enum condition {
    NOT_EQUAL = 5,
    BELOW_OR_EQUAL = 6
};

static void emit_branch_to_slow(struct assembler *out, enum condition condition)
{
    EMIT(out, 0x70 | condition, SLOW_OFFSET - (out->at + 2));
}

static void emit_load_r11(struct assembler *out, uint64_t value)
{
    EMIT(out, 0x49, 0xbb);
    emit(out, &value, sizeof value);
}

// Takes the size from the countdown or, to undo that, adds it.
static void emit_count(struct assembler *out, const struct stub_plan *plan, bool undo)
{
    uint8_t source = plan->gate == GATE_REPORT ? 0x04 : 0x3c; // rax or rdi
    EMIT(out, 0x64, 0x48, undo ? 0x01 : 0x29, source, 0x25);  // add or sub fs:[countdown]
    emit_u32(out, plan->countdown);
}

static void emit_gate(struct assembler *out, const struct stub_plan *plan)
{
    switch (plan->gate) {
    case GATE_NONE:
        EMIT(out, 0xeb, SLOW_OFFSET - (out->at + 2));
        break;
    case GATE_COUNTDOWN:
        emit_count(out, plan, false);
        emit_branch_to_slow(out, BELOW_OR_EQUAL);
        break;
    case GATE_FILTER:
        emit_load_r11(out, plan->filter);
        EMIT(out, 0x89, 0xf8);                     // mov eax, edi
        EMIT(out, 0xc1, 0xe8, plan->filter_shift); // shr eax
        EMIT(out, 0x25);                           // and eax
        emit_u32(out, plan->filter_mask);
        EMIT(out, 0x41, 0x80, 0x3c, 0x03, 0); // cmp byte [r11 + rax], 0
        emit_branch_to_slow(out, NOT_EQUAL);
        break;
    case GATE_REPORT:
        EMIT(out, 0x48, 0x8d, 0x46, plan->extra); // lea rax, [rsi + extra]
        emit_count(out, plan, false);
        emit_branch_to_slow(out, BELOW_OR_EQUAL);
        emit_load_r11(out, plan->flag);
        EMIT(out, 0x41, 0x80, 0x3b, 0); // cmp byte [r11], 0
        emit_branch_to_slow(out, NOT_EQUAL);
        EMIT(out, 0xc3); // ret
        break;
    }
}

// A moved call returns to the function itself, where exceptions and unwinders know the way.
static void emit_return_address(struct assembler *out, uint64_t address)
{
    EMIT(out, 0x68); // push
    emit_u32(out, (uint32_t)address);
    EMIT(out, 0xc7, 0x44, 0x24, 4); // mov dword [rsp + 4]
    emit_u32(out, address >> 32);
}

static void emit_moved(struct assembler *out, const ZydisDecodedInstruction *instruction,
                       const uint8_t *code, uint64_t address)
{
    uint64_t next = address + instruction->length;
    if (!(instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)) {
        emit(out, code, instruction->length);
    } else if (calls_import(instruction)) {
        emit_return_address(out, next);
        EMIT(out, 0xff, 0x25); // jmp [rip + distance]
        emit_distance(out, next + (uint64_t)instruction->raw.disp.value, 0);
    } else if (!is_direct_branch(instruction)) {
        size_t before = instruction->raw.disp.offset, after = instruction->length - before - 4;
        emit(out, code, before);
        emit_distance(out, next + (uint64_t)instruction->raw.disp.value, after);
        emit(out, code + before + 4, after);
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL) {
        emit_return_address(out, next);
        emit_jump(out, branch_target(instruction, address));
    } else if (ends_flow(instruction)) {
        emit_jump(out, branch_target(instruction, address));
    } else {
        EMIT(out, 0x0f, 0x80 | (instruction->opcode & 15));
        emit_distance(out, branch_target(instruction, address), 0);
    }
}

static void emit_original(struct assembler *out, const struct movable_entry *entry,
                          struct stub_origin *origin)
{
    size_t moved = 0, runs = 0;
    origin->runs[runs++] = (struct stub_run){ out->at, 0 };
    ZydisDecodedInstruction instruction;
    while (moved < entry->movable && runs < ARRAY_LEN(origin->runs) &&
           out->at + LONGEST_MOVED + ARCH_JUMP_SIZE <= out->limit &&
           decode(entry->code + moved, sizeof entry->code - moved, &instruction)) {
        size_t before = out->at;
        emit_moved(out, &instruction, entry->code + moved, origin->entry + moved);
        if (ends_flow(&instruction))
            return;
        moved += instruction.length;
        if (out->at - before != instruction.length)
            origin->runs[runs++] = (struct stub_run){ out->at, moved };
    }
    emit_jump(out, origin->entry + moved);
}

bool entry_make_patch(const struct movable_entry *entry, const struct stub_plan *plan,
                      struct entry_patch *patch)
{
    uint64_t stub = plan->stub, jump_address = plan->function + entry->kept;
    *patch = (struct entry_patch){ .origin = { .stub = stub, .entry = jump_address } };
    memcpy(patch->before, entry->code, sizeof patch->before);
    memset(patch->stub, 0xcc, sizeof patch->stub); // int3

    struct assembler out = { patch->stub, stub, SLOW_OFFSET, ARCH_STUB_SIZE, false };
    if (plan->gate == GATE_COUNTDOWN || plan->gate == GATE_REPORT)
        emit_count(&out, plan, true);
    EMIT(&out, 0x4c, 0x8d, 0x0d); // lea r9
    emit_distance(&out, stub, 0);
    EMIT(&out, 0x41, 0xff, 0x61, offsetof(struct stub_header, handler)); // jmp [r9 + handler]

    out.at = GATE_OFFSET;
    emit_gate(&out, plan);
    struct stub_header header = { .original = stub + out.at, .handler = plan->handler };
    memcpy(patch->stub, &header, sizeof header);
    emit_original(&out, entry, &patch->origin);

    struct assembler jump = { patch->after, jump_address, 0, sizeof patch->after, false };
    emit_jump(&jump, stub + GATE_OFFSET);
    return !out.failed && !jump.failed;
}
