// The shapes of AArch64 loops that use what x86-64 lacks. The words are the GNU assembler's.
#include "unit.h"

#include "loops/loops.h"
#include "profile/vocabulary.h"

enum {
    ADDRESS = 0x1000
};

// The loop that closes just before the last of the words, which is a return.
static enum loop_shape shape_of(const uint32_t *words, size_t size)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    profile_set_fact(profile, FACT_ARCHITECTURE, "aarch64");
    uint32_t mapping =
        profile_mapping(profile, (struct mapping){ .file = profile_string(profile, "[jit]") });
    profile_location(profile,
                     (struct location){ .mapping = mapping, .address = ADDRESS + size - 8 }, NULL);
    profile_add_code(profile, &(struct code){ .mapping = mapping,
                                              .address = ADDRESS,
                                              .bytes = { (const uint8_t *)words, size } });
    struct disassembler *disassembler = disassembler_create(profile, NULL, 0);
    AUTO_VEC hot_loop_vec loops =
        hot_loops_find(profile, disassembler, (int64_t[]){ 0, 100 }, 1, NULL);
    disassembler_destroy(disassembler);
    return loops.len == 1 ? loops.items[0].shape : LOOP_SHAPES;
}

// subs x2, x2, #1; b.ne loop; end: ret
#define COUNT_DOWN(instructions_before) \
    0xf1000442, 0x54ffffe1 - 32 * (instructions_before), 0xd65f03c0

TEST(pairs_with_advancing_addresses_are_independent)
{
    static const uint32_t code[] = {
        0x6cc10400, // loop: ldp d0, d1, [x0], #16
        0x1e620800, // fmul d0, d0, d2
        0x1e620821, // fmul d1, d1, d2
        0x6c810420, // stp d0, d1, [x1], #16
        COUNT_DOWN(4),
    };
    assert_int_equal(shape_of(code, sizeof code), LOOP_INDEPENDENT);
}

TEST(the_second_of_a_stored_pair_reaches_the_next_iteration)
{
    static const uint32_t code[] = {
        0xfc5f8000, // loop: ldr d0, [x0, #-8]
        0x1e620801, // fmul d1, d0, d2
        0x6c810403, // stp d3, d1, [x0], #16
        COUNT_DOWN(3),
    };
    assert_int_equal(shape_of(code, sizeof code), LOOP_RECURRENCE);
}

TEST(the_second_of_a_loaded_pair_comes_from_the_last_iteration)
{
    static const uint32_t code[] = {
        0x6cc08400, // loop: ldp d0, d1, [x0], #8
        0x1e620821, // fmul d1, d1, d2
        0xfd000401, // str d1, [x0, #8]
        COUNT_DOWN(3),
    };
    assert_int_equal(shape_of(code, sizeof code), LOOP_RECURRENCE);
}

TEST(a_comparison_and_its_selection_are_a_maximum)
{
    static const uint32_t code[] = {
        0xfc408401, // loop: ldr d1, [x0], #8
        0x1e620821, // fmul d1, d1, d2
        0x1e602020, // fcmp d1, d0
        0x1e60cc20, // fcsel d0, d1, d0, gt
        COUNT_DOWN(4),
    };
    assert_int_equal(shape_of(code, sizeof code), LOOP_SUM);
}

TEST(a_selection_of_something_else_is_no_maximum)
{
    static const uint32_t code[] = {
        0xfc408401, // loop: ldr d1, [x0], #8
        0x1e620821, // fmul d1, d1, d2
        0x1e602020, // fcmp d1, d0
        0x1e60cc60, // fcsel d0, d3, d0, gt
        COUNT_DOWN(4),
    };
    assert_int_equal(shape_of(code, sizeof code), LOOP_RECURRENCE);
}

TEST(a_branch_on_an_element_needs_no_comparison)
{
    static const uint32_t code[] = {
        0xf8408423, // loop: ldr x3, [x1], #8
        0xb4000083, // cbz x3, end
        0x1e612800, // fadd d0, d0, d1
        COUNT_DOWN(3),
    };
    assert_int_equal(shape_of(code, sizeof code), LOOP_BRANCHING);
}

TEST(an_address_is_followed_through_a_multiply_add)
{
    static const uint32_t code[] = {
        0xd2800104, // mov x4, #8
        0x9b040043, // loop: madd x3, x2, x4, x0
        0xfd400061, // ldr d1, [x3]
        0x1e612800, // fadd d0, d0, d1
        COUNT_DOWN(3),
    };
    assert_int_equal(shape_of(code, sizeof code), LOOP_SUM);
}

TEST(a_global_is_known_by_its_page)
{
    static const uint32_t code[] = {
        0x90000003, // adrp x3, .
        0x91004063, // add x3, x3, #16
        0xfd400060, // loop: ldr d0, [x3]
        0x1e612800, // fadd d0, d0, d1
        0xfd000060, // str d0, [x3]
        COUNT_DOWN(3),
    };
    assert_int_equal(shape_of(code, sizeof code), LOOP_IN_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_with_advancing_addresses_are_independent),
        cmocka_unit_test(the_second_of_a_stored_pair_reaches_the_next_iteration),
        cmocka_unit_test(the_second_of_a_loaded_pair_comes_from_the_last_iteration),
        cmocka_unit_test(a_comparison_and_its_selection_are_a_maximum),
        cmocka_unit_test(a_selection_of_something_else_is_no_maximum),
        cmocka_unit_test(a_branch_on_an_element_needs_no_comparison),
        cmocka_unit_test(an_address_is_followed_through_a_multiply_add),
        cmocka_unit_test(a_global_is_known_by_its_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
