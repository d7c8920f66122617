// The unwinder, on made-up x86-64 code and stacks. The process and the time are scripted.
#include "unit.h"

#include "os/clock.h"
#include "unwind/deep.h"

// Three functions in made-up code. `root` is the entry point, and calls `middle` from two places.
enum {
    CODE = 0x1000,
    ROOT = CODE,
    MIDDLE = CODE + 0x100,
    LEAF = CODE + 0x200,
    STACK = 0x7000
};
enum {
    FROM_ROOT = ROOT + 5,
    FROM_ROOT_AGAIN = ROOT + 10,
    FROM_MIDDLE = MIDDLE + 10
};

struct world {
    struct walk_target target;
    uint8_t text[0x300];
    uint64_t memory[8];    // the stack as it is now
    const uint64_t *roots; // the return address into `root` at each reading; ends with 0
    size_t readings;
    struct section section;
    struct unwind_tables tables;
    struct unwind_code code;
    struct arena arena;
    struct trace trace;
    struct deep_history history;
};

static bool find_code(struct walk_target *target, uint64_t address, struct code_range *range)
{
    *range = (struct code_range){ CODE, CODE + 0x300, 0, &((struct world *)target)->code };
    return address >= range->start && address < range->limit;
}

static size_t read_memory(struct walk_target *target, uint64_t address, void *out, size_t size)
{
    struct world *world = (struct world *)target;
    uint64_t offset = address - STACK;
    if (!offset && world->roots && *world->roots) // each reading comes here once
        world->memory[4] = *world->roots++;
    world->readings += !offset;
    size = offset < sizeof world->memory ? MIN(size, sizeof world->memory - offset) : 0;
    if (size)
        memcpy(out, (uint8_t *)world->memory + offset, size);
    return size;
}

static void world_init(struct world *world)
{
    // call middle; call middle; hlt
    static const uint8_t root[] = { 0xe8, 0xfb, 0, 0, 0, 0xe8, 0xf6, 0, 0, 0, 0xf4 };
    // push %rbx; sub $16,%rsp; call leaf; add $16,%rsp; pop %rbx; ret
    static const uint8_t middle[] = { 0x53, 0x48, 0x83, 0xec, 0x10, 0xe8, 0xf6, 0,
                                      0,    0,    0x48, 0x83, 0xc4, 0x10, 0x5b, 0xc3 };
    // dec %edi; jnz leaf; ret
    static const uint8_t leaf[] = { 0xff, 0xcf, 0x75, 0xfc, 0xc3 };
    *world = (struct world){ .target = { .find_code = find_code, .read = read_memory },
                             .memory = { FROM_MIDDLE, 0, 0, 77, FROM_ROOT } };
    memcpy(world->text, root, sizeof root);
    memcpy(world->text + (MIDDLE - CODE), middle, sizeof middle);
    memcpy(world->text + (LEAF - CODE), leaf, sizeof leaf);
    world->section = (struct section){ { world->text, sizeof world->text }, CODE };
    world->tables = (struct unwind_tables){ .code = &world->section, .code_count = 1 };
    world->code = (struct unwind_code){ .tables = &world->tables,
                                        .entry_point = ROOT,
                                        .arena = &world->arena };
}

static void world_deinit(struct world *world)
{
    unwind_code_deinit(&world->code);
    arena_deinit(&world->arena);
    vec_free(&world->trace.frames);
    deep_history_deinit(&world->history);
}

// Walks a copy of the stack's first `words`, taken at `sample_ns` and handled at `now_ns`.
static void sample_at(struct world *world, uint64_t pc, const uint64_t *copy, size_t words,
                      int64_t sample_ns, int64_t now_ns)
{
    struct registers registers = { .value = { [REGISTER_PC] = pc, [REGISTER_SP] = STACK },
                                   .known = ALL_REGISTERS };
    struct stack_view view = { .start = STACK, .bytes = { (const uint8_t *)copy, 8 * words } };
    walk_stack(&world->target, &registers, &view, &world->trace);
    deep_complete(&world->history, &world->target, &view, sample_ns, now_ns, &world->trace);
}

// The same, handled half a millisecond later.
static void sample(struct world *world, uint64_t pc, const uint64_t *copy, size_t words,
                   int64_t time_ms)
{
    sample_at(world, pc, copy, words, time_ms * NS_PER_MS, time_ms * NS_PER_MS + NS_PER_MS / 2);
}

static uint64_t outermost_return(const struct world *world)
{
    return vec_last(&world->trace.frames).site->address + 1;
}

// The root of a sample in `leaf` whose copy ends in `middle`, or 0 when it stays truncated.
static uint64_t spliced_root(struct world *world, int64_t sample_ms, int64_t now_ms)
{
    sample_at(world, LEAF, (uint64_t[]){ FROM_MIDDLE }, 1, sample_ms * NS_PER_MS,
              now_ms * NS_PER_MS);
    bool is_whole = world->trace.end == WALK_WHOLE;
    assert_int_equal(world->trace.is_spliced, is_whole);
    assert_int_equal(world->trace.frames.len, is_whole ? 3 : 2);
    return is_whole ? outermost_return(world) : 0;
}

TEST(code_without_tables_unwinds_from_its_epilogue)
{
    struct world world;
    world_init(&world);
    sample(&world, LEAF, world.memory, 8, 1);
    assert_int_equal(world.trace.end, WALK_WHOLE);
    assert_int_equal(world.trace.frames.len, 3);
    assert_int_equal(outermost_return(&world), FROM_ROOT);
    assert_int_equal(world.trace.outermost.value[preserved_registers[0]], 77);

    // Before the prologue, the return address is on top.
    sample(&world, MIDDLE, (uint64_t[]){ FROM_ROOT_AGAIN }, 1, 2);
    assert_int_equal(world.trace.end, WALK_WHOLE);
    assert_int_equal(outermost_return(&world), FROM_ROOT_AGAIN);
    world_deinit(&world);
}

TEST(a_ret_that_only_jumps_is_no_epilogue)
{
    // push 8(%rdi); ret, and as in V8: pop %r15; push %rbp; push %rsi; push %r15; ret
    static const char *const jumps[] = { "\xff\x77\x08\xc3", "\x41\x5f\x55\x56\x41\x57\xc3" };
    for (size_t i = 0; i < ARRAY_LEN(jumps); i++) {
        struct world world;
        world_init(&world);
        memcpy(world.text + (LEAF - CODE), jumps[i], strlen(jumps[i]));
        assert_int_equal(site_at(&world.code, LEAF, false)->rule.kind, RULE_NONE);
        world_deinit(&world);
    }
}

TEST(an_address_that_follows_no_call_is_no_caller)
{
    struct world world;
    world_init(&world);
    sample(&world, LEAF, (uint64_t[]){ MIDDLE + 1, 0 }, 2, 1);
    assert_int_not_equal(world.trace.end, WALK_WHOLE);
    assert_int_equal(world.trace.frames.len, 1);
    world_deinit(&world);
}

TEST(a_short_copy_is_spliced_and_marked_and_a_whole_one_is_not)
{
    struct world world;
    world_init(&world);
    assert_int_equal(spliced_root(&world, 1, 2), FROM_ROOT);
    sample(&world, LEAF, world.memory, 8, 3);
    assert_int_equal(world.trace.end, WALK_WHOLE);
    assert_false(world.trace.is_spliced);

    // The thread has moved on. What is remembered serves until it is too old.
    world.memory[0] = 0;
    assert_int_equal(spliced_root(&world, 103, 104), FROM_ROOT);
    assert_int_equal(spliced_root(&world, 104, 105), 0);
    world_deinit(&world);
}

TEST(a_steady_stack_is_soon_read_only_once_for_each_batch)
{
    struct world world;
    world_init(&world);
    for (int64_t time_ms = 0; time_ms < 200; time_ms++) {
        if (time_ms == 100)
            world.readings = 0;
        assert_int_equal(spliced_root(&world, time_ms, time_ms / 10 * 10 + 10), FROM_ROOT);
    }
    assert_int_equal(world.readings, 10);
    world_deinit(&world);
}

TEST(a_root_that_changes_costs_one_batch_and_is_never_wrong)
{
    for (int64_t change_ms = 10; change_ms < 60; change_ms++) {
        struct world world;
        world_init(&world);
        for (int64_t time_ms = 0; time_ms < 80; time_ms++) {
            int64_t now_ms = time_ms / 10 * 10 + 10;
            world.memory[4] = now_ms > change_ms ? FROM_ROOT_AGAIN : FROM_ROOT;
            uint64_t truth = time_ms > change_ms ? FROM_ROOT_AGAIN : FROM_ROOT;
            assert_int_equal(spliced_root(&world, time_ms, now_ms),
                             time_ms / 10 == change_ms / 10 ? 0 : truth);
        }
        world_deinit(&world);
    }
}

TEST(a_first_reading_that_the_next_ones_contradict_serves_no_sample)
{
    static const uint64_t scripts[][4] = { { FROM_ROOT_AGAIN, FROM_ROOT },
                                           { FROM_ROOT_AGAIN, FROM_ROOT_AGAIN, FROM_ROOT } };
    for (size_t i = 0; i < ARRAY_LEN(scripts); i++) {
        struct world world;
        world_init(&world);
        world.roots = scripts[i];
        for (int64_t time_ms = 0; time_ms < 10; time_ms++)
            assert_int_equal(spliced_root(&world, time_ms, 10), 0);
        assert_int_equal(spliced_root(&world, 10, 20), FROM_ROOT);
        world_deinit(&world);
    }
}

TEST(a_disputed_reading_is_not_believed_once_its_rival_is_forgotten)
{
    struct world world;
    world_init(&world);
    for (int64_t time_ms = 0; time_ms < 200; time_ms++)
        assert_int_equal(spliced_root(&world, time_ms, time_ms + 1), FROM_ROOT);
    world.memory[4] = FROM_ROOT_AGAIN;
    assert_int_equal(spliced_root(&world, 202, 210), 0);
    // This shallow sample becomes the earlier stack, and lacks the anchor.
    sample_at(&world, ROOT, world.memory, 8, 203 * NS_PER_MS, 210 * NS_PER_MS);
    assert_int_equal(world.trace.end, WALK_WHOLE);
    assert_int_equal(spliced_root(&world, 204, 210), 0);
    assert_int_equal(spliced_root(&world, 210, 220), FROM_ROOT_AGAIN);
    world_deinit(&world);
}

TEST(a_root_that_keeps_changing_is_not_believed_until_it_has_settled)
{
    struct world world;
    world_init(&world);
    for (int64_t time_ms = 0; time_ms < 200; time_ms++) {
        world.memory[4] = time_ms < 40 && time_ms / 2 % 2 ? FROM_ROOT_AGAIN : FROM_ROOT;
        uint64_t root = spliced_root(&world, time_ms, time_ms + 1);
        if (time_ms >= 4) // the second change
            assert_int_equal(root, time_ms < 96 ? 0 : FROM_ROOT);
    }
    world_deinit(&world);
}

// A CIE for the usual call, and an FDE that gives `middle` a frame of 32 bytes with rbx in it.
static const uint8_t eh_frame[] = {
    20, 0, 0,    0, 0, 0,    0,    0,  1,    'z', 'R',  0,    1,  0x78, 16, 1,    3, 0x0c,
    7,  8, 0x90, 1, 0, 0,    24,   0,  0,    0,   28,   0,    0,  0,    0,  0x11, 0, 0,
    16, 0, 0,    0, 0, 0x41, 0x0e, 16, 0x83, 2,   0x44, 0x0e, 32, 0,    0,  0,
};

TEST(tables_give_the_rule_for_each_instruction)
{
    struct world world;
    world_init(&world);
    world.tables.eh_frame.bytes = (struct bytes){ eh_frame, sizeof eh_frame };
    assert_int_equal(site_at(&world.code, MIDDLE, false)->rule.cfa_offset, 8);
    assert_int_equal(site_at(&world.code, MIDDLE + 1, false)->rule.cfa_offset, 16);
    const struct site *call = site_at(&world.code, FROM_MIDDLE, true);
    assert_true(call->from_tables);
    assert_int_equal(call->function_start, MIDDLE);
    assert_int_equal(call->rule.cfa_offset, 32);
    assert_int_equal(call->rule.slots[0], -2);
    world_deinit(&world);
}

TEST(tables_may_keep_the_return_address_in_a_register_or_any_slot)
{
    enum {
        RETURN_COLUMN_AT = 14,
        RBX_COLUMN = 3
    };
    uint8_t table[sizeof eh_frame];
    struct world world;
    world_init(&world);
    world.tables.eh_frame.bytes =
        (struct bytes){ memcpy(table, eh_frame, sizeof table), sizeof table };
    table[RETURN_COLUMN_AT] = RBX_COLUMN;
    const struct rule *unsaved = &site_at(&world.code, MIDDLE, false)->rule;
    assert_int_equal(unsaved->kind, RULE_ROW);
    assert_int_equal(unsaved->row->registers[REGISTER_PC].kind, RECOVER_IS_REGISTER);
    assert_int_equal(unsaved->row->registers[REGISTER_PC].base, RBX_COLUMN);

    sample(&world, LEAF, (uint64_t[]){ FROM_MIDDLE, 0, 0, FROM_ROOT_AGAIN, FROM_ROOT }, 5, 1);
    assert_int_equal(world.trace.frames.items[1].site->rule.kind, RULE_COMPACT);
    assert_int_equal(outermost_return(&world), FROM_ROOT_AGAIN);
    world_deinit(&world);
}

TEST(a_site_keeps_the_top_bits_of_its_address)
{
    const uint64_t in_kernel = UINT64_C(0xffff800008010000);
    struct world world;
    world_init(&world);
    assert_int_equal(site_at(&world.code, in_kernel, false)->address, in_kernel);
    assert_ptr_not_equal(site_at(&world.code, in_kernel + 1, true),
                         site_at(&world.code, in_kernel, false));
    assert_ptr_equal(site_at(&world.code, 0, true), site_at(&world.code, 0, true));
    world_deinit(&world);
}

TEST(an_unseen_call_is_spliced_until_its_function_has_two_callers)
{
    static const uint64_t brief_call[] = { FROM_MIDDLE + 5 };
    struct world world;
    world_init(&world);
    world.tables.eh_frame.bytes = (struct bytes){ eh_frame, sizeof eh_frame };
    memcpy(world.text + (FROM_MIDDLE - CODE), "\xe8\xf1\0\0\0", 5);
    static const struct {
        uint64_t caller_afterwards;
        enum walk_end end;
    } rounds[] = { { FROM_ROOT, WALK_WHOLE },
                   { FROM_ROOT_AGAIN, WALK_BEYOND },
                   { FROM_ROOT, WALK_BEYOND } };
    for (int64_t i = 0; i < (int64_t)ARRAY_LEN(rounds); i++) {
        world.memory[4] = FROM_ROOT;
        sample(&world, LEAF, world.memory, 8, 2 * i + 1);
        world.memory[4] = rounds[i].caller_afterwards;
        sample(&world, LEAF, brief_call, 1, 2 * i + 2);
        assert_int_equal(world.trace.end, rounds[i].end);
    }
    world_deinit(&world);
}

TEST(damaged_tables_and_code_never_invent_a_frame_outside_the_code)
{
    uint64_t seed = 3;
    size_t whole = 0;
    for (int round = 0; round < 3000; round++) {
        struct world world;
        world_init(&world);
        AUTO_FREE uint8_t *damaged = xmemdup(eh_frame, sizeof eh_frame);
        for (int i = 0; i < 3; i++)
            damaged[random_below(&seed, sizeof eh_frame)] = (uint8_t)random_next(&seed);
        world.text[MIDDLE - CODE + random_below(&seed, 32)] = (uint8_t)random_next(&seed);
        struct section *table = round % 2 ? &world.tables.eh_frame : &world.tables.debug_frame;
        table->bytes = (struct bytes){ damaged, sizeof eh_frame };
        sample(&world, LEAF, world.memory, 8, 1);
        vec_for_each (frame, &world.trace.frames)
            assert_in_range(frame->site->address, CODE, CODE + 0x300);
        whole += world.trace.end == WALK_WHOLE;
        world_deinit(&world);
    }
    assert_true(whole > 1500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_without_tables_unwinds_from_its_epilogue),
        cmocka_unit_test(a_ret_that_only_jumps_is_no_epilogue),
        cmocka_unit_test(an_address_that_follows_no_call_is_no_caller),
        cmocka_unit_test(a_short_copy_is_spliced_and_marked_and_a_whole_one_is_not),
        cmocka_unit_test(a_steady_stack_is_soon_read_only_once_for_each_batch),
        cmocka_unit_test(a_root_that_changes_costs_one_batch_and_is_never_wrong),
        cmocka_unit_test(a_first_reading_that_the_next_ones_contradict_serves_no_sample),
        cmocka_unit_test(a_disputed_reading_is_not_believed_once_its_rival_is_forgotten),
        cmocka_unit_test(a_root_that_keeps_changing_is_not_believed_until_it_has_settled),
        cmocka_unit_test(tables_give_the_rule_for_each_instruction),
        cmocka_unit_test(tables_may_keep_the_return_address_in_a_register_or_any_slot),
        cmocka_unit_test(a_site_keeps_the_top_bits_of_its_address),
        cmocka_unit_test(an_unseen_call_is_spliced_until_its_function_has_two_callers),
        cmocka_unit_test(damaged_tables_and_code_never_invent_a_frame_outside_the_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
