// Waits in functions with variable-length arrays, among the frames that earlier calls left behind.
#include "burn.h"

#include <poll.h>

enum {
    NAP_MS = 100,
    LARGE = 4000
};

SEPARATE static void use(volatile void *memory)
{
    (void)memory;
}

// `earlier_NAME` calls NAME directly, and leaves that frame behind without waiting in it.
#define WAITER(name)                                     \
    SEPARATE static int name(int size, int milliseconds) \
    {                                                    \
        char block[size];                                \
        use(block);                                      \
        poll(NULL, 0, milliseconds);                     \
        use(block);                                      \
        return 0;                                        \
    }                                                    \
    SEPARATE static void earlier_##name(void)            \
    {                                                    \
        volatile char block[400];                        \
        name(16, 0);                                     \
        block[0] = 0;                                    \
    }
WAITER(by_pointer)
WAITER(by_tail_call)
WAITER(under_buffer)
WAITER(from_main)

SEPARATE static void by_name(int size)
{
    char block[size];
    use(block);
    poll(NULL, 0, NAP_MS);
}

static int (*volatile pointer)(int, int);
static int (*const volatile table[])(int, int) = { under_buffer };

__attribute__((noipa)) static void hop(int size, int milliseconds)
{
    by_tail_call(size, milliseconds);
}

SEPARATE static void with_buffer(void)
{
    volatile char block[LARGE];
    pointer(16, NAP_MS);
    block[0] = 0;
}

static void again(int depth);

SEPARATE static void recursive(int size, int depth)
{
    char block[size];
    use(block);
    if (depth)
        again(depth - 1);
    else
        poll(NULL, 0, NAP_MS);
    use(block);
}

__attribute__((noipa)) static void again(int depth)
{
    recursive(100, depth);
}

SEPARATE static void cases(void)
{
    pointer = by_pointer;
    earlier_by_pointer();
    pointer(LARGE, NAP_MS);
    earlier_by_tail_call();
    hop(LARGE, NAP_MS);
    pointer = table[0];
    earlier_under_buffer();
    with_buffer();
    recursive(100, 2);
    by_name(LARGE);
}

int main(void)
{
    poll(NULL, 0, 0); // The loader's work on the first call would wipe the stack.
    cases();
    earlier_from_main();
    return from_main(LARGE, NAP_MS);
}
