// The agent's machine code, on the architecture of the build.
#include "unit.h"

#include "arch/agent_arch.h"

#include <errno.h>
#include <unistd.h>

long agent_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return raw_syscall6(number, a, b, c, d, e, f);
}

TEST(a_copy_of_any_size_and_alignment_is_exact)
{
    uint8_t from[100];
    for (size_t i = 0; i < sizeof from; i++)
        from[i] = i + 1;
    for (size_t offset = 0; offset < 9; offset++) {
        for (size_t size = 0; size < 70; size++) {
            uint8_t to[100] = { 0 }, expected[100] = { 0 };
            memcpy(expected + 3, from + offset, size);
            arch_copy_memory(to + 3, (uintptr_t)from + offset, size);
            assert_memory_equal(to, expected, sizeof to);
        }
    }
}

TEST(a_poll_ends_at_its_limit_or_when_there_is_input)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct pollfd wanted = { .fd = ends[0], .events = POLLIN };
    assert_int_equal(raw_poll(&wanted, 2), 0);
    assert_int_equal(raw_syscall(SYS_write, ends[1], "x", 1), 1);
    assert_int_equal(raw_poll(&wanted, -1), 1);
    assert_int_equal(raw_poll(&wanted, 61999), 1);
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(raw_syscall(SYS_close, ends[0]), -EBADF);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_of_any_size_and_alignment_is_exact),
        cmocka_unit_test(a_poll_ends_at_its_limit_or_when_there_is_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
