// What is read of AArch64 code: held to the C library's own tables, and to code in this file.
#include "unit.h"

#include "arch/arguments.h"
#include "arch/frames.h"
#include "arch/system_call.h"
#include "arch/thread_state.h"
#include "os/file.h"
#include "symbols/module.h"
#include "unwind/cfi.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

// Assembles `text` as data, which `name` then stands for. It is taken to lie at ORIGIN.
#define ASSEMBLE(name, text)                                                                       \
    __asm__(".section .rodata; .p2align 12; .arch armv8.5-a; " #name "_start: " text "; " #name    \
            "_end: .text");                                                                        \
    __attribute__((visibility("hidden"))) extern const uint8_t name##_start[], name##_end[];       \
    const struct section name##_section = { { name##_start, (size_t)(name##_end - name##_start) }, \
                                            ORIGIN };                                              \
    const struct code_sections name = { &name##_section, 1 }

enum {
    ORIGIN = 0x10000
};

static uint64_t at(unsigned instruction)
{
    return ORIGIN + UINT64_C(4) * instruction;
}

static uint64_t limit_of(struct code_sections code)
{
    return ORIGIN + code.items->bytes.size;
}

// A frame pointer that is in use points at its own saved copy.
static bool rows_agree(const struct unwind_row *found, const struct unwind_row *table)
{
    const struct recovery *link = &found->registers[REGISTER_PC],
                          *told = &table->registers[REGISTER_PC];
    if (found->cfa.base == table->cfa.base && found->cfa_addend != table->cfa_addend)
        return false;
    if (found->cfa.base == REGISTER_FP && table->registers[REGISTER_FP].kind == RECOVER_AT_CFA &&
        found->cfa_addend != -table->registers[REGISTER_FP].offset)
        return false;
    return link->kind != told->kind || link->offset == told->offset;
}

// GCC's tables are exact, so they are an answer to check against.
TEST(rows_from_code_agree_with_the_tables_of_the_c_library)
{
    enum {
        STRIDE = 4 * 41
    };
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
    AUTO_CLOSE int fd = open(library.dli_fname, O_RDONLY | O_CLOEXEC);
    struct module *module = module_open_file(fd, library.dli_fname);
    const struct unwind_tables *tables = module_unwind_tables(module);
    const struct section *text = &tables->code[0];
    size_t tried = 0, exact = 0, wrong = 0, by_epilogue = 0;
    for (uint64_t address = text->address; address < text->address + text->bytes.size;
         address += STRIDE) {
        struct fde fde;
        struct unwind_row table, found;
        if (!fde_find_listed(tables, address, &fde) || !cfi_row(&fde, address, &table) ||
            table.registers[REGISTER_PC].kind == RECOVER_UNDEFINED)
            continue;
        tried++;
        if (code_exact_row(tables_code(tables), fde.start, fde.limit, address, &found)) {
            exact++;
            wrong += !rows_agree(&found, &table);
        }
        if (code_epilogue_row(tables_code(tables), address, &found)) {
            by_epilogue++;
            wrong += !rows_agree(&found, &table);
        }
    }
    module_destroy(module);
    assert_in_range(tried, 3000, SIZE_MAX);
    assert_in_range(exact, tried * 8 / 10, tried);
    assert_in_range(by_epilogue, tried * 8 / 10, tried);
    assert_in_range(wrong, 0, tried / 1000);
}

TEST(each_instruction_of_a_function_has_its_own_row)
{
    // The last instruction follows a call that never returns, and has no frame.
    ASSEMBLE(wrapped, "cbz x0, 2f; paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp;"
                      "mov x12, #0x2345; movk x12, #1, lsl #16; sub sp, sp, x12; cbz x1, 1f;"
                      "add sp, sp, x12; ldp x29, x30, [sp], #32; autiasp; b .+0x4000;"
                      "1: bl .+0x8000; 2: retab");
    // Of each: the CFA's register and offset, and the return address's slot or 0.
    static const int rows[][3] = { { 31, 0, 0 },    { 31, 0, 0 },    { 31, 0, 0 },
                                   { 31, 32, -24 }, { 29, 32, -24 }, { 29, 32, -24 },
                                   { 29, 32, -24 }, { 29, 32, -24 }, { 29, 32, -24 },
                                   { 29, 32, -24 }, { 31, 0, 0 },    { 31, 0, 0 },
                                   { 29, 32, -24 }, { 31, 0, 0 } };
    for (unsigned i = 0; i < ARRAY_LEN(rows); i++) {
        struct unwind_row row;
        assert_true(code_exact_row(wrapped, ORIGIN, limit_of(wrapped), at(i), &row));
        assert_int_equal(row.cfa.base, rows[i][0]);
        assert_int_equal(row.cfa_addend, rows[i][1]);
        assert_int_equal(row.registers[REGISTER_PC].kind,
                         rows[i][2] ? RECOVER_AT_CFA : RECOVER_IS_REGISTER);
        assert_int_equal(row.registers[REGISTER_PC].offset, rows[i][2]);
    }
    struct frame_extent extent = frame_extent_at(wrapped, ORIGIN, limit_of(wrapped), at(12));
    assert_int_equal(extent.least, 0x12345);
    assert_int_equal(extent.slack, 0);
    assert_int_equal(frame_extent_in(*wrapped.items, at(12)).least, 0x12345);
}

TEST(an_alloca_on_any_way_leaves_the_frame_unbounded)
{
    ASSEMBLE(growing, "stp x29, x30, [sp, #-16]!; mov x29, sp; cbz x0, 1f; sub sp, sp, x0;"
                      "1: bl .+64; mov sp, x29; ldp x29, x30, [sp], #16; ret");
    assert_int_equal(frame_extent_at(growing, ORIGIN, limit_of(growing), at(5)).slack,
                     FRAME_UNBOUNDED);
}

TEST(calls_are_followed_through_stubs_and_a_switch_is_no_stub)
{
    ASSEMBLE(calls,
             "bl 1f; bl 2f; bl 3f; blraaz x3; bl .; b 3f;"
             "1: bti c; adrp x16, .; ldr x17, [x16, #64]; add x16, x16, #64; autia1716; br x17;"
             "2: adrp x16, .; add x16, x16, #60; br x16;"
             "3: mov x1, x2; add x16, x16, x1, lsl #2; br x16");
    const struct {
        enum call_kind kind;
        uint64_t target;
    } expected[] = { { CALL_THROUGH_SLOT, ORIGIN + 64 },
                     { CALL_DIRECT, at(15) },
                     { CALL_DIRECT, at(15) },
                     { CALL_INDIRECT, 0 },
                     { CALL_INDIRECT, 0 },
                     { CALL_NONE, 0 } };
    uint64_t target;
    for (unsigned i = 0; i < ARRAY_LEN(expected); i++) {
        assert_int_equal(code_call_before(calls, at(i + 1), &target), expected[i].kind);
        assert_true(!expected[i].target || target == expected[i].target);
    }
    assert_int_equal(code_call_before(calls, at(1) + 2, &target), CALL_NONE);
    assert_int_equal(code_jump_before(calls, at(6), &target), CALL_DIRECT);
    struct unwind_row row;
    for (unsigned i = 6; i < 18; i++)
        assert_int_equal(code_epilogue_row(calls, at(i), &row), i < 15);
}

TEST(lazy_binding_has_one_frame_from_the_stub_to_the_end_of_the_resolver)
{
    ASSEMBLE(binding,
             "stp x16, x30, [sp, #-16]!; adrp x16, .; ldr x17, [x16]; add x16, x16, #0; br x17;"
             "nop; stp x8, x9, [sp, #-208]!; bl .+256; mov x16, x0; ldp x8, x9, [sp], #208;"
             "ldp x17, x30, [sp], #16; br x16");
    static const int sizes[] = { 0, 16, 16, 16, 16, 16, 16, 224, 224, 224, 16, 0 };
    for (unsigned i = 0; i < ARRAY_LEN(sizes); i++) {
        struct unwind_row row;
        assert_true(i < 5 ? code_epilogue_row(binding, at(i), &row)
                          : code_exact_row(binding, at(5), limit_of(binding), at(i), &row));
        assert_int_equal(row.cfa_addend, sizes[i]);
    }
}

TEST(only_code_that_no_call_precedes_ends_a_context)
{
    ASSEMBLE(ends, "nop; nop; mov x0, x19; cbnz x0, .-64; bl .+64; mov x0, x19; cbnz x0, .-64");
    assert_true(code_ends_context(ends, at(1)));
    assert_false(code_ends_context(ends, at(5)));
}

TEST(system_calls_are_found_with_their_numbers)
{
    ASSEMBLE(entries, "mov x8, #63; mov x0, x19; svc #0; mov w8, w0; svc #0; ret");
    AUTO_VEC system_call_site_vec sites = { 0 };
    code_find_system_calls(*entries.items, &sites);
    const struct system_call_site expected[] = { { at(3), SYS_read }, { at(5), -1 } };
    assert_int_equal(sites.len, ARRAY_LEN(expected));
    assert_memory_equal(sites.items, expected, sizeof expected);
    for (unsigned i = 0; i < 6; i++)
        assert_int_equal(is_at_system_call(&(struct registers){ 0 }, entries, at(i)),
                         i == 3 || i == 5);
}

TEST(a_loop_spins_if_it_pauses_and_does_nothing_else)
{
    ASSEMBLE(loops, "1: ldar w1, [x0]; yield; cbnz w1, 1b; 2: ldr w1, [x0]; cbnz w1, 2b;"
                    "3: ldadd w1, w2, [x0]; isb; nop; cbnz w2, 3b; ret");
    assert_true(code_spins_at(loops, at(0), false));
    assert_false(code_spins_at(loops, at(3), false));
    assert_false(code_spins_at(loops, at(8), false));
    assert_true(code_spins_at(loops, at(8), true));
    // In a scheduler it need not pause, if it only reads one word over and over.
    ASSEMBLE(polls,
             "1: add x0, x0, #1; cmp x0, x4; b.eq 2f; ldr w2, [x23]; cmp w19, w2; b.eq 1b;"
             "2: ldr x0, [x0]; cbnz x0, 2b; 3: ldr x1, [x2]; str x1, [x3]; cbnz x1, 3b; ret");
    for (unsigned i = 0; i < 12; i++)
        assert_int_equal(code_spins_at(polls, at(i), true), i < 6);
}

// As "x19" or "[x31+24]", each with a space after it.
static void assert_places(struct code_sections code, unsigned index, uint64_t address,
                          const char *expected)
{
    struct argument_trail trail = argument_follow(code, ORIGIN, limit_of(code), index);
    struct value_place places[MOST_VALUE_PLACES];
    char text[80] = "", *end = text;
    for (size_t i = 0, count = argument_places(&trail, address, places); i < count; i++)
        end += places[i].is_in_memory
                   ? sprintf(end, "[x%d+%d] ", places[i].number, places[i].offset)
                   : sprintf(end, "x%d ", places[i].number);
    vec_free(&trail.changes);
    assert_string_equal(text, expected);
}

TEST(an_argument_is_where_every_path_has_put_it)
{
    ASSEMBLE(keeper,
             "sub sp, sp, #64; mov x19, x0; stp x1, x2, [sp, #16]; ldr x20, [x3]; bl .+256;"
             "cbz x0, 1f; fmov x19, d0; str q0, [sp, #8];"
             "1: ldp x4, x0, [sp, #16]; mov x1, x20; mov x2, x21; add x21, x21, #1; bl .+256; ret");
    assert_places(keeper, 0, at(4), "x0 x19 ");
    assert_places(keeper, 0, at(5) - 1, "x19 ");
    assert_places(keeper, 0, at(8), "");
    assert_places(keeper, 1, at(5), "[x31+16] ");
    assert_places(keeper, 1, at(9), "");
    assert_places(keeper, 2, at(9), "[x31+24] x0 ");
    assert_places(keeper, 3 + ARGUMENT_POINTEE, at(13) - 1, "x20 ");
    struct value_place source;
    assert_true(argument_source(keeper, ORIGIN, at(13), 0, &source));
    assert_true(source.is_in_memory && source.number == REGISTER_SP && source.offset == 24);
    assert_true(argument_source(keeper, ORIGIN, at(13), 1, &source));
    assert_true(!source.is_in_memory && source.number == 20);
    assert_false(argument_source(keeper, ORIGIN, at(13), 2, &source));
    assert_false(argument_source(keeper, ORIGIN, at(13), 3, &source));
}

TEST(glibc_keeps_a_context_and_a_thread_as_they_are_read)
{
    sigjmp_buf saved;
    struct registers here;
    if (sigsetjmp(saved, 0))
        return;
    arch_capture_registers(&here);
    const uint64_t *guard = dlsym(RTLD_DEFAULT, pointer_guard_symbol);
    assert_non_null(guard);
    struct jump_buffer words;
    memcpy(&words, saved, sizeof words);
    struct registers read = jump_buffer_registers(&words, *guard);
    assert_int_equal(read.value[REGISTER_SP], here.value[REGISTER_SP]);
    assert_int_equal(read.value[REGISTER_FP], here.value[REGISTER_FP]);
    assert_in_range(here.value[REGISTER_PC] - read.value[REGISTER_PC], 0, 256);
    assert_int_equal(*(const pid_t *)(pthread_self() + thread_id_offset), gettid());
}

TEST(a_signature_is_no_part_of_a_return_address)
{
    assert_int_equal(arch_return_address(0x005aaaaab0001234), 0xaaaab0001234);
}

// Most random words are no branch, so some are made into short ones.
TEST(any_words_give_rows_that_name_real_registers)
{
    static const uint32_t shapes[][2] = { { 0, UINT32_MAX },        { 0xb4000000, 0x1ff },
                                          { 0xa98003e0, 0x7ffc1f }, { 0x910003e0, 0x407fffff },
                                          { 0xd65f0000, 0x3e0 },    { 0xaa0003e0, 0x1f001f } };
    size_t rows = 0;
    for (uint64_t seed = 0, round = 0; round < 3000; round++) {
        uint32_t words[32];
        for (size_t i = 0; i < ARRAY_LEN(words); i++) {
            const uint32_t *shape = shapes[random_below(&seed, ARRAY_LEN(shapes))];
            words[i] = shape[0] | ((uint32_t)random_next(&seed) & shape[1]);
        }
        struct section section = { { (const uint8_t *)words, sizeof words - round % 4 }, ORIGIN };
        struct code_sections code = { &section, 1 };
        uint64_t address = ORIGIN + random_below(&seed, 40) * UINT64_C(4) + (round % 16 == 0);
        struct unwind_row row;
        if (code_exact_row(code, ORIGIN, at(32), address, &row) ||
            code_epilogue_row(code, address, &row)) {
            rows++;
            assert_in_range(row.cfa.base, 0, REGISTER_SP);
            assert_in_range(row.registers[REGISTER_PC].base, 0, REGISTER_SP);
        }
        assert_in_range(frame_extent_in(section, address).least, 0, FRAME_UNBOUNDED);
        struct argument_trail trail = argument_follow(code, ORIGIN, at(32), round % 16);
        vec_for_each (change, &trail.changes)
            assert_in_range(change->address, ORIGIN, at(32));
        vec_free(&trail.changes);
    }
    assert_in_range(rows, 100, SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_from_code_agree_with_the_tables_of_the_c_library),
        cmocka_unit_test(each_instruction_of_a_function_has_its_own_row),
        cmocka_unit_test(an_alloca_on_any_way_leaves_the_frame_unbounded),
        cmocka_unit_test(calls_are_followed_through_stubs_and_a_switch_is_no_stub),
        cmocka_unit_test(lazy_binding_has_one_frame_from_the_stub_to_the_end_of_the_resolver),
        cmocka_unit_test(only_code_that_no_call_precedes_ends_a_context),
        cmocka_unit_test(system_calls_are_found_with_their_numbers),
        cmocka_unit_test(a_loop_spins_if_it_pauses_and_does_nothing_else),
        cmocka_unit_test(an_argument_is_where_every_path_has_put_it),
        cmocka_unit_test(glibc_keeps_a_context_and_a_thread_as_they_are_read),
        cmocka_unit_test(a_signature_is_no_part_of_a_return_address),
        cmocka_unit_test(any_words_give_rows_that_name_real_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
