// What the agent makes of seccomp filters.
#include "unit.h"

#include "arch/agent_arch.h"
#include "base/memory.h"
#include "guards/guards.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, yes, no) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, yes, no)
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define JUDGE(steps, call) filter_judge(&(struct sock_fprog){ ARRAY_LEN(steps), steps }, call)

TEST(a_tree_of_numbers_is_followed_exactly)
{
    struct sock_filter steps[] = {
        LOAD(arch),
        IF(BPF_JEQ, ARCH_SECCOMP_NAME, 1, 0),
        ANSWER(SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        IF(BPF_JGE, 100, 0, 3),
        IF(BPF_JGT, 200, 0, 1),
        ANSWER(SECCOMP_RET_TRAP),
        ANSWER(SECCOMP_RET_ERRNO | EPERM),
        IF(BPF_JSET, 1, 0, 1),
        ANSWER(SECCOMP_RET_LOG),
        IF(BPF_JEQ, 50, 1, 0),
        ANSWER(SECCOMP_RET_ALLOW),
        ANSWER(SECCOMP_RET_ERRNO), // which fakes success
    };
    assert_int_equal(JUDGE(steps, 98), FILTER_ALLOWS);
    assert_int_equal(JUDGE(steps, 99), FILTER_ALLOWS);
    assert_int_equal(JUDGE(steps, 100), FILTER_FAILS);
    assert_int_equal(JUDGE(steps, 200), FILTER_FAILS);
    assert_int_equal(JUDGE(steps, 201), FILTER_PUNISHES);
    assert_int_equal(JUDGE(steps, 50), FILTER_PUNISHES);
}

TEST(a_test_of_an_argument_gives_the_worse_answer)
{
    struct sock_filter steps[] = {
        LOAD(nr),
        IF(BPF_JEQ, 7, 0, 3),
        LOAD(args[0]),
        IF(BPF_JEQ, 7, 1, 0),
        ANSWER(SECCOMP_RET_KILL_THREAD),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    assert_int_equal(JUDGE(steps, 7), FILTER_PUNISHES);
    assert_int_equal(JUDGE(steps, 8), FILTER_ALLOWS);
}

TEST(what_cannot_be_followed_counts_as_the_worst)
{
    struct sock_filter runs_off[] = { LOAD(nr), BPF_STMT(BPF_JMP | BPF_JA, 5) };
    struct sock_filter computes[] = { LOAD(nr), BPF_STMT(BPF_RET | BPF_A, 0) };
    struct sock_filter loops[] = { BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX) };
    assert_int_equal(JUDGE(runs_off, 1), FILTER_PUNISHES);
    assert_int_equal(JUDGE(computes, 1), FILTER_PUNISHES);
    assert_int_equal(JUDGE(loops, 1), FILTER_PUNISHES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_of_numbers_is_followed_exactly),
        cmocka_unit_test(a_test_of_an_argument_gives_the_worse_answer),
        cmocka_unit_test(what_cannot_be_followed_counts_as_the_worst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
