// Decodes AArch64. Targets come straight from an instruction's bits, so a recorder, which wants
// only those, does not pay for the text.
#include "arch/decoders/aarch64_syntax.h"
#include "base/cursor.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    // How far the low bits of an address may be from the `adrp` of its page.
    MOST_BETWEEN = 8,
    LONGEST_STUB = 8 * AARCH64_SIZE,
};

static uint32_t field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static uint64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    return (uint64_t)((int32_t)(word << (32 - low - width)) >> (32 - width));
}

// The width of a direct branch's distance; 0 for any other instruction.
static unsigned distance_bits(uint32_t word)
{
    return (word & 0x7c000000) == 0x14000000   ? 26 // b, bl
           : (word & 0xff000000) == 0x54000000 ? 19 // b.cond
           : (word & 0x7e000000) == 0x34000000 ? 19 // cbz, cbnz
           : (word & 0x7e000000) == 0x36000000 ? 14 // tbz, tbnz
                                               : 0;
}

// br and blr, with or without authentication.
static bool is_indirect_branch(uint32_t word)
{
    return (word & 0xfedf0000) == 0xd61f0000;
}

static bool is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

// The address that the code after an `adrp` completes, by an addition or a load, or 0.
static uint64_t completed_address(struct cursor after, uint32_t base, uint64_t page)
{
    for (int i = 0; i <= MOST_BETWEEN && after.left >= AARCH64_SIZE; i++) {
        uint32_t word = cursor_u32(&after);
        bool adds = (word & 0xffc00000) == 0x91000000, loads = (word & 0xffc00000) == 0xf9400000;
        if ((adds || loads) && field(word, 5, 5) == base)
            return page + ((uint64_t)field(word, 10, 12) << (loads ? 3 : 0));
        bool leaves = distance_bits(word) || (word & 0xfe000000) == 0xd6000000; // br, blr, ret
        if (leaves || field(word, 0, 5) == base)
            break;
    }
    return 0;
}

static uint64_t target_of(uint32_t word, struct cursor after, uint64_t address)
{
    unsigned bits = distance_bits(word);
    if (bits)
        return address + AARCH64_SIZE * signed_field(word, bits == 26 ? 0 : 5, bits);
    if ((word & 0x3b000000) == 0x18000000) // the load of a literal
        return address + AARCH64_SIZE * signed_field(word, 5, 19);
    uint64_t distance = signed_field(word, 5, 19) << 2 | field(word, 29, 2);
    if (is_adrp(word))
        return completed_address(after, field(word, 0, 5), ((address >> 12) + distance) << 12);
    return (word & 0x9f000000) == 0x10000000 ? address + distance : 0; // adr
}

static struct decoded decode(struct bytes code, uint64_t address, char *text)
{
    struct cursor in = cursor_over(code);
    uint32_t word = cursor_u32(&in);
    if (in.bad) {
        if (text)
            snprintf(text, DECODED_TEXT_SIZE, "(bad)");
        return (struct decoded){ .size = code.size };
    }
    struct decoded decoded = { AARCH64_SIZE, distance_bits(word) || is_indirect_branch(word),
                               target_of(word, in, address) };
    if (!text)
        return decoded;
    if (!aarch64_print(code, address, text)) {
        snprintf(text, DECODED_TEXT_SIZE, ".inst 0x%08" PRIx32, word);
        return (struct decoded){ .size = AARCH64_SIZE };
    }
    // Capstone writes an address as it does any number, where assemblers leave out the #.
    char *mark = strrchr(text, '#');
    if (mark && (decoded.target || is_adrp(word)))
        memmove(mark, mark + 1, strlen(mark));
    return decoded;
}

static uint32_t word_at(struct section plt, uint64_t address)
{
    struct cursor in = cursor_over(code_at((struct code_sections){ &plt, 1 }, address));
    return cursor_u32(&in);
}

// A stub ends with its jump, and any padding. Its size depends on the linker, on BTI and on PAC.
static bool starts_stub(struct section plt, uint64_t address)
{
    const uint32_t nop = 0xd503201f;
    uint32_t before = word_at(plt, address - AARCH64_SIZE);
    return address == plt.address ||
           (word_at(plt, address) != nop && (before == nop || is_indirect_branch(before)));
}

static struct plt_stub plt_stub(struct section plt, uint64_t entry_size, uint64_t address)
{
    (void)entry_size;
    struct plt_stub stub = { .start = address - (address - plt.address) % AARCH64_SIZE };
    stub.limit = stub.start + AARCH64_SIZE;
    while (address - stub.start < LONGEST_STUB && !starts_stub(plt, stub.start))
        stub.start -= AARCH64_SIZE;
    while (stub.limit - address < LONGEST_STUB && stub.limit - plt.address < plt.bytes.size &&
           !starts_stub(plt, stub.limit))
        stub.limit += AARCH64_SIZE;
    for (uint64_t at = stub.start; at != stub.limit && !stub.slot; at += AARCH64_SIZE)
        if (is_adrp(word_at(plt, at)))
            stub.slot = decode(code_at((struct code_sections){ &plt, 1 }, at), at, NULL).target;
    return stub;
}

const struct decoder aarch64_decoder = {
    .architecture = "aarch64",
    .elf_machine = EM_AARCH64,
    .native_flag = "-mcpu=native",
    .decode = decode,
    .describe = aarch64_describe,
    .plt_stub = plt_stub,
    .relative_relocation = R_AARCH64_RELATIVE,
    .resolver_relocation = R_AARCH64_IRELATIVE,
};
