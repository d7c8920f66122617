// Unwind tables, the code they describe and a stack: parts for the search table, the frame
// entries, the code, the registers and the stack.
#include "fuzz.h"

#include "unwind/deep.h"

enum {
    CODE = 0x1000,
    FRAMES = 0x20000,
    HEADER = 0x30000,
    STACK = 0x40000
};

struct world {
    struct walk_target target;
    struct unwind_code code;
    struct bytes stack;
};

static bool find_code(struct walk_target *target, uint64_t address, struct code_range *range)
{
    *range = (struct code_range){ CODE, FRAMES, 0, &((struct world *)target)->code };
    return address >= CODE && address < FRAMES;
}

static size_t read_memory(struct walk_target *target, uint64_t address, void *out, size_t size)
{
    struct bytes stack = ((struct world *)target)->stack;
    if (address - STACK >= stack.size)
        return 0;
    size = MIN(size, stack.size - (address - STACK));
    memcpy(out, stack.data + (address - STACK), size);
    return size;
}

// An exact copy, so that reading past a part is caught.
static struct bytes own_part(struct cursor *input)
{
    struct bytes part = next_part(input);
    return (struct bytes){ xmemdup(part.data, part.size), part.size };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over((struct bytes){ data, size });
    uint8_t flags = cursor_u8(&input);
    struct bytes header = own_part(&input), frames = own_part(&input), text = own_part(&input);
    struct section code = { text, CODE };
    struct unwind_tables tables = { .eh_frame_hdr = { header, HEADER },
                                    .code = &code,
                                    .code_count = 1 };
    *(flags & 1 ? &tables.debug_frame : &tables.eh_frame) = (struct section){ frames, FRAMES };
    struct cursor values = cursor_over(next_part(&input));
    struct registers registers = { .known = flags & 2 ? ESSENTIAL_REGISTERS : ALL_REGISTERS };
    uint64_t pc = CODE + cursor_u16(&values);
    for (size_t i = 0; i < REGISTER_PC; i++)
        registers.value[i] = STACK + cursor_u16(&values);

    struct arena arena = { 0 };
    struct world world = { .target = { .find_code = find_code, .read = read_memory },
                           .code = { .tables = &tables, .is_jit = flags & 4, .arena = &arena },
                           .stack = own_part(&input) };
    struct trace trace = { 0 };
    struct deep_history history = { 0 };
    for (int64_t sample = 0; sample < 3; sample++) {
        registers.value[REGISTER_PC] = pc + (uint64_t)sample;
        struct stack_view copy = { .start = STACK,
                                   .bytes = { world.stack.data, world.stack.size >> sample } };
        walk_stack(&world.target, &registers, &copy, &trace);
        deep_complete(&history, &world.target, &copy, sample, sample, &trace);
        vec_for_each (frame, &trace.frames)
            REQUIRE(frame->site->address >= CODE && frame->site->address <= FRAMES);
    }
    vec_free(&trace.frames);
    deep_history_deinit(&history);
    unwind_code_deinit(&world.code);
    arena_deinit(&arena);
    const struct bytes parts[] = { header, frames, text, world.stack };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        free((void *)parts[i].data);
    return 0;
}
