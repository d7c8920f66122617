#include "unit.h"

#include "arch/code.h"
#include "arch/system_call.h"

TEST(system_calls_are_found_with_their_numbers)
{
    static const uint8_t code[] = {
        0xb8,        0x0b, 0,    0,    0,    0x0f, 0x05, 0xc3,             // munmap
        0x31,        0xc0, 0x0f, 0x05, 0x48, 0x3d, 0,    0xf0, 0xff, 0xff, // read
        [50] = 0x48, 0x89, 0xf8, 0x0f, 0x05, 0xc3,                         // any
        [90] = 0x48, 0x8d, 0x05, 0x0f, 0x05, 0,    0,    0x90, 0x0f, 0x05  // an offset; cut off
    };
    AUTO_VEC system_call_site_vec sites = { 0 };
    code_find_system_calls((struct section){ { code, sizeof code }, 1000 }, &sites);
    const struct system_call_site expected[] = { { 1007, 11 }, { 1012, 0 }, { 1055, -1 } };
    assert_int_equal(sites.len, ARRAY_LEN(expected));
    assert_memory_equal(sites.items, expected, sizeof expected);
}

// Which offsets spin, as a text of x and dots.
static void expect_spinning(const char *code, size_t size, const int *offsets, bool may_work,
                            const char *expected)
{
    struct section section = { { (const uint8_t *)code, size }, 0x1000 };
    char found[16] = "";
    for (size_t i = 0; offsets[i] >= 0; i++)
        found[i] = code_spins_at((struct code_sections){ &section, 1 },
                                 section.address + (uint64_t)offsets[i], may_work)
                       ? 'x'
                       : '.';
    assert_string_equal(found, expected);
}

TEST(only_a_loop_that_pauses_spins)
{
    // nop; again: pause; mov (%rdi),%eax; test %eax,%eax; jne again; ret
    static const char reading[] = "\x90\xf3\x90\x8b\x07\x85\xc0\x75\xf8\xc3";
    expect_spinning(reading, sizeof reading - 1, (int[]){ 0, 1, 3, 5, 7, 9, -1 }, false, ".xxxx.");
    // again: xchg %eax,(%rdi); test %eax,%eax; je out; pause; jmp again; out: ret
    // Taking a free lock is not spinning.
    static const char locking[] = "\x87\x07\x85\xc0\x74\x04\xf3\x90\xeb\xf6\xc3";
    const int offsets[] = { 0, 2, 4, 6, 8, 10, -1 };
    expect_spinning(locking, sizeof locking - 1, offsets, false, "...xx.");
    expect_spinning(locking, sizeof locking - 1, offsets, true, "xxxxx.");
    // again: mov -0x70(%rbx,%rsi,8),%rax; jmp again. The load ends in the bytes of a pause.
    static const char lookalike[] = "\x48\x8b\x44\xf3\x90\xeb\xf9";
    expect_spinning(lookalike, sizeof lookalike - 1, (int[]){ 0, 5, -1 }, false, "..");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(system_calls_are_found_with_their_numbers),
        cmocka_unit_test(only_a_loop_that_pauses_spins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
