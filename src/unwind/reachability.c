#include "unwind/reachability.h"

#include <elf.h>

enum {
    LARGEST_SEARCHED = 32 << 20,
    CHUNK_WORDS = 4096,
    MOST_SEGMENTS = 32,
};

// Tables of pointers hold the runtime address, and the dynamic symbols the link-time one.
static bool segment_may_point_to(struct walk_target *target, const Elf64_Phdr *segment,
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

static bool data_may_point_to(struct walk_target *target, uint64_t function, uint64_t bias)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[MOST_SEGMENTS];
    } head;
    if (target->read(target, bias ?: ARCH_FIXED_LOAD_ADDRESS, &head, sizeof head) != sizeof head ||
        memcmp(head.header.e_ident, ELFMAG, SELFMAG) != 0 ||
        head.header.e_phoff != sizeof head.header || head.header.e_phnum > MOST_SEGMENTS)
        return true;
    for (size_t i = 0; i < head.header.e_phnum; i++) {
        const Elf64_Phdr *segment = &head.segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_filesz > LARGEST_SEARCHED ||
                                           segment_may_point_to(target, segment, function, bias)))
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
            code_may_refer_to(tables->code[i], site->function_start))
            return false;
    return !data_may_point_to(target, site->function_start, bias);
}
