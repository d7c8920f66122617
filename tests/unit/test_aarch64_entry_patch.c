// Patches real machine code and runs it, with the stub out of a conditional branch's reach, and
// with landing pads enforced where the processor can.
#include "unit.h"

#include "arch/entry_patch.h"

#include <sys/auxv.h>
#include <sys/mman.h>

enum {
    ROOM = ARCH_LARGEST_PAGE,
    FAR = 100 << 20,
    REFUSED = -1
};

#define CODE(text)                                                                     \
    ({                                                                                 \
        const uint8_t *start, *end;                                                    \
        __asm__(".pushsection .rodata; .balign 16; 8: " text "; 9: .popsection;"       \
                "adrp %0, 8b; add %0, %0, :lo12:8b; adrp %1, 9b; add %1, %1, :lo12:9b" \
                : "=r"(start), "=r"(end));                                             \
        (struct bytes){ start, end - start };                                          \
    })

typedef long function(long, long, long, long, long);

static long add_thousand(long a, long b, long c, long d, long e, const struct stub_header *hook)
{
    return 1000 + ((function *)hook->original)(a, b, c, d, e);
}

static uint8_t *region;
static struct entry_patch patch;

static void place(uint8_t *page, const void *code, size_t size, int protection)
{
    assert_int_equal(mprotect(page, ROOM, PROT_READ | PROT_WRITE), 0);
    // Not memcpy: QEMU 7 goes on running old code that an SVE store has replaced.
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)page)[i] = ((const uint8_t *)code)[i];
    __builtin___clear_cache((char *)page, (char *)page + size);
    assert_int_equal(mprotect(page, ROOM, PROT_READ | PROT_EXEC | protection), 0);
}

// NULL if the code is refused.
static function *patched(struct bytes code, struct stub_plan plan)
{
    struct movable_entry entry;
    if (!entry_examine(&entry, code, code.size))
        return NULL;
    entry_lengthen(&entry);
    plan.function = (uintptr_t)region + FAR;
    plan.stub = (uintptr_t)region;
    plan.handler = (uintptr_t)add_thousand;
    assert_true(entry_make_patch(&entry, &plan, &patch));
    uint8_t copy[256];
    memcpy(copy, code.data, code.size);
    assert_memory_equal(copy + entry.kept, patch.before, sizeof patch.before);
    memcpy(copy + entry.kept, patch.after, sizeof patch.after);
    bool is_guarded = entry.kept && getauxval(AT_HWCAP2) & HWCAP2_BTI;
    place(region + FAR, copy, code.size, is_guarded ? PROT_BTI : 0);
    place(region, patch.stub, sizeof patch.stub, 0);
    return (function *)plan.function;
}

static long result_of(struct bytes code, long argument)
{
    function *call = patched(code, (struct stub_plan){ .gate = GATE_NONE });
    return call ? call(argument, 2, 3, 4, 5) : REFUSED;
}

#define GIVES(argument, expected, text) assert_int_equal(result_of(CODE(text), argument), expected)

TEST(every_argument_reaches_the_function)
{
    GIVES(1, 1015, "add x0, x0, x1; add x0, x0, x2; add x0, x0, x3; add x0, x0, x4; ret");
    GIVES(7, 1007, "ret");
}

TEST(landing_pads_and_signatures_still_hold)
{
    GIVES(1, 1002, "bti c; add x0, x0, 1; ret");
    GIVES(1, 1001, "bti jc; ret");
    GIVES(1, 1002,
          "paciasp; stp x29, x30, [sp, -16]!; add x0, x0, 1; ldp x29, x30, [sp], 16;"
          "autiasp; ret");
    GIVES(1, 1002, "pacibsp; sub sp, sp, 32; add x0, x0, 1; add sp, sp, 32; autibsp; ret");
    GIVES(1, 1002, "bti c; paciasp; add x0, x0, 1; autiasp; ret");
}

TEST(a_moved_branch_goes_both_ways_from_afar)
{
#define EITHER_WAY "; mov x0, 1; ret; 1: mov x0, 2; ret"
    GIVES(0, 1002, "cbz x0, 1f" EITHER_WAY);
    GIVES(5, 1001, "cbz x0, 1f" EITHER_WAY);
    GIVES(1L << 32, 1001, "bti c; cbnz w0, 1f" EITHER_WAY);
    GIVES(1L << 40, 1002, "tbnz x0, 40, 1f" EITHER_WAY);
    GIVES(1L << 8, 1001, "tbnz x0, 40, 1f" EITHER_WAY);
    GIVES(0, 1002, "bti c; tbz w0, 31, 1f" EITHER_WAY);
    GIVES(0, 1002, "bti c; b 1f" EITHER_WAY);
}

TEST(a_moved_address_or_constant_is_the_same)
{
    GIVES(0, 1042, "adr x0, 1f + 1; ldrb w0, [x0]; ret; 1: .byte 0, 42, 0, 0");
    // adrp x0, of the page before
    GIVES(0, 1000 + (long)region + FAR - 4096, ".inst 0xf0ffffe0; ret");
    GIVES(0, 1007, "ldr w0, 1f; ret; 1: .word 7, 1");
    GIVES(0, 1007 + (1L << 32), "bti c; ldr x0, 1f; ret; 1: .word 7, 1");
    GIVES(0, 993, "ldrsw x0, 1f; ret; 1: .word -7, 1");
    GIVES(0, 1000 + 0xd503245f, "1: bti c; ldr w0, 1b; ret");
    GIVES(0, 1007, "ldr s0, 1f; fmov x0, d0; ret; 1: .word 7, 1");
    GIVES(0, 1007 + (1L << 32), "ldr d0, 1f; fmov x0, d0; ret; 1: .word 7, 1");
    GIVES(0, 1009, "ldr q0, 1f; mov x0, v0.d[1]; ret; 1: .quad 7, 9");
    GIVES(3, 1003, "prfm pldl1keep, 1f; 1: ret");
}

TEST(a_start_that_cannot_move_is_refused)
{
    GIVES(0, REFUSED, "bl 1f; 1: ret");
    GIVES(0, REFUSED, "bti c; blr x1");
    GIVES(0, REFUSED, "bti c");
    GIVES(0, REFUSED, "hint 39; paciasp; ret"); // pacm
    GIVES(0, REFUSED, ".inst 0xdac1a3fe; ret"); // paciasppc
}

TEST(a_stub_out_of_reach_is_refused)
{
    struct movable_entry entry;
    struct bytes code = CODE("nop; ret");
    assert_true(entry_examine(&entry, code, code.size));
    const int64_t reach = 128 << 20, distances[] = { reach - 4096, reach + 4096 };
    for (int i = 0; i < 4; i++) {
        struct stub_plan plan = { .function = 1UL << 32 };
        plan.stub = plan.function + (i & 2 ? distances[i & 1] : -distances[i & 1]);
        assert_int_equal(entry_make_patch(&entry, &plan, &patch), !(i & 1));
    }
}

static _Thread_local uint64_t countdown;
#define SIGNED_INCREMENT CODE("paciasp; add x0, x0, 1; autiasp; ret")

static int32_t countdown_offset(void)
{
    return (int32_t)((char *)&countdown - (char *)__builtin_thread_pointer());
}

TEST(a_countdown_passes_calls_until_it_would_be_used_up)
{
    function *call =
        patched(SIGNED_INCREMENT,
                (struct stub_plan){ .gate = GATE_COUNTDOWN, .countdown = countdown_offset() });
    countdown = 100;
    assert_int_equal(call(60, 0, 0, 0, 0), 61);
    assert_int_equal(call(40, 0, 0, 0, 0), 1041);
    assert_int_equal(call(-2, 0, 0, 0, 0), 999);
    assert_int_equal(call(39, 0, 0, 0, 0), 40);
    assert_int_equal(countdown, 1);
}

TEST(a_filter_stops_only_the_arguments_that_it_marks)
{
    uint8_t filter[8] = { [5] = 128 };
    function *call = patched(SIGNED_INCREMENT, (struct stub_plan){ .gate = GATE_FILTER,
                                                                   .filter = (uintptr_t)filter,
                                                                   .filter_mask = 7,
                                                                   .filter_shift = 4 });
    for (long argument = 0; argument < 500; argument++)
        assert_int_equal(call(argument, 0, 0, 0, 0) - argument, argument / 16 % 8 == 5 ? 1001 : 1);
}

TEST(a_report_returns_at_once_unless_it_is_due_or_flagged)
{
    static volatile uint8_t flag;
    function *call = patched(SIGNED_INCREMENT, (struct stub_plan){ .gate = GATE_REPORT,
                                                                   .countdown = countdown_offset(),
                                                                   .extra = 8,
                                                                   .flag = (uintptr_t)&flag });
    countdown = 100;
    assert_int_equal(call(0, 52, 0, 0, 0), 0);
    assert_int_equal(call(0, 32, 0, 0, 0), 1001);
    assert_int_equal(call(0, 41, 0, 0, 0), 1001);
    flag = 1;
    assert_int_equal(call(0, 1, 0, 0, 0), 1001);
    assert_int_equal(countdown, 40);
}

TEST(only_the_way_back_has_the_stack_of_the_next_instruction)
{
    const struct bytes codes[] = { CODE("paciasp; stp x29, x30, [sp, -16]!; brk 0"),
                                   CODE("cbz x0, 1f; nop; 1: ret"),
                                   CODE("ldr x0, 1f; ret; 1: nop") };
    for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
        assert_non_null(patched(codes[i], (struct stub_plan){ .gate = GATE_COUNTDOWN }));
        int ways_back = 0;
        for (uint64_t pc = patch.origin.stub + 40; pc < patch.origin.stub + ARCH_STUB_SIZE;
             pc += 4) {
            uint32_t word = *(const uint32_t *)pc;
            bool is_back = word == (0x14000000 | (patch.origin.entry + 4 - pc) / 4);
            ways_back += is_back;
            if (word)
                assert_int_equal(stub_original_pc(&patch.origin, pc) - patch.origin.entry,
                                 is_back ? 4 : 0);
        }
        assert_int_equal(ways_back, 1);
    }
}

TEST(a_function_that_its_callers_see_whole_is_unsafe)
{
    assert_true(entry_callers_may_keep_registers(CODE("1: cbz x0, 2f; br x1; 2: ret; bl 1b"), 0));
    assert_false(entry_callers_may_keep_registers(CODE("ret; ret"), 0));
    assert_false(entry_callers_may_keep_registers(CODE("1: cbz x0, 2f; blr x1; 2: ret; b 1b"), 0));
    assert_false(entry_callers_may_keep_registers(CODE("1: br x16; bl 1b"), 0));
    assert_false(entry_callers_may_keep_registers(CODE("1: b . - 64; bl 1b"), 0));
}

TEST(callees_are_the_targets_outside)
{
    AUTO_VEC u64_vec callees = { 0 };
    entry_list_callees(0x1000, CODE("bl . - 64; cbz x0, 1f; b . + 64; 1: ret"), &callees);
    assert_int_equal(callees.len, 2);
    assert_int_equal(callees.items[0], 0x1000 - 64);
    assert_int_equal(callees.items[1], 0x1008 + 64);
}

int main(void)
{
    region = mmap(NULL, FAR + ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_argument_reaches_the_function),
        cmocka_unit_test(landing_pads_and_signatures_still_hold),
        cmocka_unit_test(a_moved_branch_goes_both_ways_from_afar),
        cmocka_unit_test(a_moved_address_or_constant_is_the_same),
        cmocka_unit_test(a_start_that_cannot_move_is_refused),
        cmocka_unit_test(a_stub_out_of_reach_is_refused),
        cmocka_unit_test(a_countdown_passes_calls_until_it_would_be_used_up),
        cmocka_unit_test(a_filter_stops_only_the_arguments_that_it_marks),
        cmocka_unit_test(a_report_returns_at_once_unless_it_is_due_or_flagged),
        cmocka_unit_test(only_the_way_back_has_the_stack_of_the_next_instruction),
        cmocka_unit_test(a_function_that_its_callers_see_whole_is_unsafe),
        cmocka_unit_test(callees_are_the_targets_outside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
