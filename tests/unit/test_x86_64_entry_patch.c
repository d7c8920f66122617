#include "unit.h"

#include "arch/entry_patch.h"
#include "features/heap/planner.h"
#include "os/file.h"
#include "protocol/heap.h"

#include <fcntl.h>
#include <sys/mman.h>

typedef long function(long, long, long, long, long);

static long add_thousand(long a, long b, long c, long d, long e, const struct stub_header *hook)
{
    return 1000 + ((function *)hook->original)(a, b, c, d, e);
}

// Patches machine code, and returns what it then makes of `argument`; -1 if it is refused.
static long run_patched(const uint8_t *code, size_t size, bool lengthen, long argument)
{
    long (*import)(long) = labs;
    uint8_t *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, size);
    memcpy(page + 64, &import, sizeof import);
    struct movable_entry entry;
    long result = -1;
    if (entry_examine(&entry, (struct bytes){ page, size }, size)) {
        if (lengthen)
            entry_lengthen(&entry);
        struct stub_plan plan = { .function = (uintptr_t)page,
                                  .stub = (uintptr_t)page + 2048,
                                  .handler = (uintptr_t)add_thousand };
        struct entry_patch patch;
        assert_true(entry_make_patch(&entry, &plan, &patch));
        memcpy(page + 2048, patch.stub, sizeof patch.stub);
        memcpy((void *)patch.origin.entry, patch.after, sizeof patch.after);
        result = ((function *)page)(argument, 0, 0, 0, 0);
    }
    munmap(page, 4096);
    return result;
}

#define PATCHED_GIVES(argument, expected, ...)                                                   \
    for (int lengthen = 0; lengthen < 2; lengthen++)                                             \
    assert_int_equal(run_patched((uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }), \
                                 lengthen, argument),                                            \
                     expected)

TEST(displaced_instructions_keep_their_meaning)
{
    // test edi, edi; jz zero; push 1; pop rax; ret; zero: push 2; pop rax; ret
    PATCHED_GIVES(5, 1001, 0x85, 0xff, 0x74, 4, 0x6a, 1, 0x58, 0xc3, 0x6a, 2, 0x58, 0xc3);
    PATCHED_GIVES(0, 1002, 0x85, 0xff, 0x74, 4, 0x6a, 1, 0x58, 0xc3, 0x6a, 2, 0x58, 0xc3);
    // endbr64; imul eax, [rip + 1], 3; ret; 7
    PATCHED_GIVES(0, 1021, 0xf3, 0x0f, 0x1e, 0xfa, 0x6b, 0x05, 1, 0, 0, 0, 3, 0xc3, 7, 0, 0, 0);
    // call other; inc eax; ret; other: mov eax, edi; ret
    PATCHED_GIVES(8, 1009, 0xe8, 3, 0, 0, 0, 0xff, 0xc0, 0xc3, 0x89, 0xf8, 0xc3);
    // push rbx; call [the import at 64]; pop rbx; inc eax; ret
    PATCHED_GIVES(-8, 1009, 0x53, 0xff, 0x15, 57, 0, 0, 0, 0x5b, 0xff, 0xc0, 0xc3);
    // mov eax, edi; ret; padding
    PATCHED_GIVES(4, 1004, 0x89, 0xf8, 0xc3, 0x90, 0xcc);
}

TEST(a_start_that_cannot_move_is_refused)
{
    // mov eax, edi; ret; and at once another function
    PATCHED_GIVES(0, -1, 0x89, 0xf8, 0xc3, 0x89, 0xf8, 0xc3);
    // xor eax, eax; again: inc eax; dec edi; jnz again; ret
    PATCHED_GIVES(3, -1, 0x31, 0xc0, 0xff, 0xc0, 0xff, 0xcf, 0x75, 0xfa, 0xc3);
}

// Its first instruction is a call.
__asm__(".pushsection .text\n"
        ".globl calling_mallocx, calling_mallctl\n"
        ".type calling_mallocx, @function\n"
        ".type calling_mallctl, @function\n"
        "calling_mallocx: call *labs@GOTPCREL(%rip)\n"
        "calling_mallctl: ret\n"
        ".size calling_mallocx, 7\n"
        ".popsection");

static void plan_for_self(bool has_shadow_stack, buffer *reply)
{
    struct heap_plan_request request = { .has_shadow_stack = has_shadow_stack };
    struct heap_planner *planner = heap_planner_create();
    AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY);
    heap_planner_answer(planner, 0, (struct bytes){ (const uint8_t *)&request, sizeof request }, fd,
                        reply);
    heap_planner_destroy(planner);
}

TEST(no_call_is_moved_under_a_shadow_stack)
{
    AUTO_VEC buffer plain = { 0 }, guarded = { 0 };
    plan_for_self(false, &plain);
    plan_for_self(true, &guarded);
    assert_int_equal(((const struct heap_plan *)plain.items)->count, 1);
    assert_int_equal(((const struct heap_plan *)guarded.items)->count, 0);
    assert_non_null(strstr(((const struct heap_plan *)guarded.items)->problem, "shadow stack"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(displaced_instructions_keep_their_meaning),
        cmocka_unit_test(a_start_that_cannot_move_is_refused),
        cmocka_unit_test(no_call_is_moved_under_a_shadow_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
