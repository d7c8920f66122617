#include "arch/x86_64/mentions.h"

#include <elf.h>

enum {
    LARGEST_SEARCHED = 32 << 20,
    CHUNK_WORDS = 4096,
    MOST_SEGMENTS = 32,
    FIXED_LOAD_ADDRESS = 0x400000,
};

static bool is_short_jump(uint8_t opcode)
{
    return opcode == 0xeb || opcode >> 4 == 7;
}

// A near jump, or an operand that is relative to the instruction pointer. A call is neither.
static bool precedes_distance(const uint8_t *bytes, size_t at)
{
    return bytes[at - 1] == 0xe9 || (bytes[at - 1] & 0xc7) == 5 ||
           (at > 1 && bytes[at - 2] == 0x0f && bytes[at - 1] >> 4 == 8);
}

// Nothing is decoded, so bytes that only look like a mention count as one.
static bool code_mentions(struct section code, uint64_t function)
{
    const uint8_t *bytes = code.bytes.data;
    for (size_t i = 1; i < code.bytes.size; i++) {
        uint64_t distance = function - (code.address + i);
        if (is_short_jump(bytes[i - 1]) && (uint64_t)(int8_t)bytes[i] + 1 == distance)
            return true;
        int32_t operand;
        if (i + sizeof operand > code.bytes.size)
            continue;
        memcpy(&operand, bytes + i, sizeof operand);
        if ((uint64_t)operand + sizeof operand == distance && precedes_distance(bytes, i))
            return true;
        if (function >= FIXED_LOAD_ADDRESS && (uint64_t)operand == function)
            return true;
    }
    return false;
}

// Tables of pointers hold the runtime address, and the dynamic symbols the link-time one.
static bool segment_mentions(struct walk_target *target, const Elf64_Phdr *segment,
                             uint64_t function, uint64_t bias)
{
    uint64_t words[CHUNK_WORDS], start = bias + (segment->p_vaddr & -sizeof *words);
    uint64_t count = (segment->p_vaddr % sizeof *words + segment->p_filesz) / sizeof *words;
    for (uint64_t done = 0; done < count; done += CHUNK_WORDS) {
        size_t size = MIN(count - done, CHUNK_WORDS) * sizeof *words;
        if (target->read(target, start + done * sizeof *words, words, size) != size)
            return true;
        for (size_t i = 0; i < size / sizeof *words; i++)
            if (words[i] == function || words[i] == function + bias)
                return true;
    }
    return false;
}

static bool data_mentions(struct walk_target *target, uint64_t function, uint64_t bias)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[MOST_SEGMENTS];
    } head;
    if (target->read(target, bias ?: FIXED_LOAD_ADDRESS, &head, sizeof head) != sizeof head ||
        memcmp(head.header.e_ident, ELFMAG, SELFMAG) != 0 ||
        head.header.e_phoff != sizeof head.header || head.header.e_phnum > MOST_SEGMENTS)
        return true;
    for (size_t i = 0; i < head.header.e_phnum; i++) {
        const Elf64_Phdr *segment = &head.segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_filesz > LARGEST_SEARCHED ||
                                           segment_mentions(target, segment, function, bias)))
            return true;
    }
    return false;
}

bool is_only_called_by_name(struct walk_target *target, const struct site *site, uint64_t bias)
{
    const struct unwind_tables *tables = site->code->tables;
    if (!site->function_start || site->code->is_jit)
        return false;
    for (size_t i = 0; i < tables->code_count; i++)
        if (tables->code[i].bytes.size > LARGEST_SEARCHED ||
            code_mentions(tables->code[i], site->function_start))
            return false;
    return !data_mentions(target, site->function_start, bias);
}
