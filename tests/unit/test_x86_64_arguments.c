// Where a function keeps an argument: on made-up x86-64 code, and on any bytes.
#include "unit.h"

#include "arch/arch.h"
#include "arch/arguments.h"
#include "base/buffer.h"

enum {
    CODE = 0x1000
};

// "[6-8] 3" for a slot 8 bytes below register 6, and register 3.
static void expect_places(const struct argument_trail *trail, uint64_t offset, const char *wanted)
{
    struct value_place places[MOST_VALUE_PLACES];
    size_t count = argument_places(trail, CODE + offset, places);
    AUTO_VEC buffer text = { 0 };
    for (size_t i = 0; i < count; i++)
        if (places[i].is_in_memory)
            buffer_printf(&text, "%s[%d%+d]", i ? " " : "", places[i].number, places[i].offset);
        else
            buffer_printf(&text, "%s%d", i ? " " : "", places[i].number);
    assert_string_equal(buffer_text(&text), wanted);
}

static struct argument_trail follow(const uint8_t *code, size_t size, unsigned index)
{
    struct section section = { { code, size }, CODE };
    return argument_follow((struct code_sections){ &section, 1 }, CODE, CODE + size, index);
}

TEST(an_argument_is_followed_through_registers_slots_calls_and_branches)
{
    static const uint8_t code[] = {
        0x55,                         //  0 push %rbp
        0x48, 0x89, 0xe5,             //  1 mov %rsp,%rbp
        0x48, 0x89, 0xfb,             //  4 mov %rdi,%rbx
        0x48, 0x89, 0x7d, 0xf8,       //  7 mov %rdi,-8(%rbp)
        0xe8, 0x00, 0x10, 0x00, 0x00, // 11 call
        0x74, 0x02,                   // 16 je 20
        0x31, 0xdb,                   // 18 xor %ebx,%ebx
        0x48, 0x8b, 0x45, 0xf8,       // 20 mov -8(%rbp),%rax
        0x89, 0x55, 0xfc,             // 24 mov %edx,-4(%rbp), over half of the slot
        0x89, 0xc1,                   // 27 mov %eax,%ecx, which is half of a copy
        0xff, 0xe2,                   // 29 jmp *%rdx
        0xc3,                         // 31 ret
    };
    struct argument_trail trail = follow(code, sizeof code, 0);
    expect_places(&trail, 0, "5");
    expect_places(&trail, 11, "[6-8] 3 5");
    expect_places(&trail, 15, "[6-8] 3");
    expect_places(&trail, 18, "[6-8] 3");
    expect_places(&trail, 20, "[6-8]");
    expect_places(&trail, 24, "[6-8] 0");
    expect_places(&trail, 29, "0");
    expect_places(&trail, 31, "");
    expect_places(&trail, 40, "");
    vec_free(&trail.changes);

    trail = follow(code, sizeof code, 1);
    expect_places(&trail, 11, "4");
    expect_places(&trail, 15, "");
    vec_free(&trail.changes);
}

TEST(a_slot_is_lost_when_its_base_moves)
{
    // mov %rdi,8(%rsp); xor %edi,%edi; push %rax; ret
    static const uint8_t code[] = { 0x48, 0x89, 0x7c, 0x24, 0x08, 0x31, 0xff, 0x50, 0xc3 };
    struct argument_trail trail = follow(code, sizeof code, 0);
    expect_places(&trail, 7, "[7+8]");
    expect_places(&trail, 8, "");
    vec_free(&trail.changes);
}

TEST(the_word_that_an_argument_points_to_is_followed_once_it_is_read)
{
    // mov %rsi,%rax; mov 8(%rax),%rbx; mov (%rax),%r12; xor %eax,%eax; mov (%rax),%r13; ret
    static const uint8_t code[] = { 0x48, 0x89, 0xf0, 0x48, 0x8b, 0x58, 0x08, 0x4c,
                                    0x8b, 0x20, 0x31, 0xc0, 0x4c, 0x8b, 0x28, 0xc3 };
    struct argument_trail trail = follow(code, sizeof code, 1 + ARGUMENT_POINTEE);
    expect_places(&trail, 7, "");
    expect_places(&trail, 15, "12");
    vec_free(&trail.changes);
}

TEST(a_caller_has_what_it_passed_until_it_changes_that)
{
    static const uint8_t code[] = {
        0x48, 0x89, 0xdf,             //  0 mov %rbx,%rdi
        0x4c, 0x89, 0xe6,             //  3 mov %r12,%rsi
        0x48, 0x89, 0xc2,             //  6 mov %rax,%rdx
        0x49, 0xff, 0xc4,             //  9 inc %r12
        0xe8, 0x00, 0x10, 0x00, 0x00, // 12 call
        0xe8, 0x00, 0x10, 0x00, 0x00, // 17 call
    };
    struct section section = { { code, sizeof code }, CODE };
    struct code_sections sections = { &section, 1 };
    struct value_place place;
    assert_true(argument_source(sections, CODE, CODE + 17, 0, &place));
    assert_true(place.number == 3 && !place.is_in_memory);
    assert_false(argument_source(sections, CODE, CODE + 17, 1, &place));
    assert_false(argument_source(sections, CODE, CODE + 17, 2, &place));
    assert_false(argument_source(sections, CODE, CODE + 22, 0, &place));
}

TEST(any_bytes_give_places_that_exist)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        uint8_t code[96];
        for (size_t i = 0; i < sizeof code; i++)
            code[i] = random_below(&seed, 2) ? (uint8_t)random_next(&seed)
                                             : (const uint8_t[]){ 0x48, 0x89, 0x7d, 0x74,
                                                                  0xe8 }[random_below(&seed, 5)];
        struct argument_trail trail = follow(code, sizeof code, random_below(&seed, 17));
        struct value_place places[MOST_VALUE_PLACES];
        for (uint64_t offset = 0; offset <= sizeof code; offset++)
            for (size_t i = argument_places(&trail, CODE + offset, places); i--;)
                assert_true(places[i].number < REGISTER_PC && offset < sizeof code);
        vec_free(&trail.changes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_argument_is_followed_through_registers_slots_calls_and_branches),
        cmocka_unit_test(a_slot_is_lost_when_its_base_moves),
        cmocka_unit_test(the_word_that_an_argument_points_to_is_followed_once_it_is_read),
        cmocka_unit_test(a_caller_has_what_it_passed_until_it_changes_that),
        cmocka_unit_test(any_bytes_give_places_that_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
