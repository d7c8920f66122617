#include "unwind/reachability.h"

enum {
    LARGEST_SEARCHED = 32 << 20,
    CHUNK_WORDS = 4096,
};

// Tables of pointers hold the runtime address, and the dynamic symbols the link-time one.
static bool range_may_point_to(struct walk_target *target, struct loaded_range range,
                               uint64_t function, uint64_t bias)
{
    uint64_t words[CHUNK_WORDS], start = bias + (range.address & -sizeof *words);
    uint64_t count = (range.address % sizeof *words + range.size) / sizeof *words;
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

bool is_only_called_by_name(struct walk_target *target, const struct site *site, uint64_t bias)
{
    const struct unwind_tables *tables = site->code->tables;
    if (!site->function_start || site->code->is_jit || !tables->loaded_count)
        return false;
    for (size_t i = 0; i < tables->code_count; i++)
        if (tables->code[i].bytes.size > LARGEST_SEARCHED ||
            code_may_refer_to(tables->code[i], site->function_start))
            return false;
    for (size_t i = 0; i < tables->loaded_count; i++)
        if (tables->loaded[i].size > LARGEST_SEARCHED ||
            range_may_point_to(target, tables->loaded[i], site->function_start, bias))
            return false;
    return true;
}
