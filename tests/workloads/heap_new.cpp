// Every form of operator new, each 1,024 bytes at a time, after one that throws.
#include <cstdlib>
#include <new>

#define SITE extern "C" __attribute__((noinline)) void

template <class T> static inline __attribute__((always_inline)) T use(T value)
{
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

struct plain {
    char bytes[1024];
};

struct alignas(128) aligned {
    char bytes[1024];
};

#define REPEATED(name, statement)         \
    SITE name(long rounds)                \
    {                                     \
        for (long i = 0; i < rounds; i++) \
            statement;                    \
    }

REPEATED(by_new, delete use(new plain))
REPEATED(by_new_array, delete[] use(new char[1024]))
REPEATED(by_new_nothrow, delete use(new (std::nothrow) plain))
REPEATED(by_new_aligned, delete use(new aligned))

static bool throws()
{
    try {
        delete[] use(new char[use(1UL << 60)]);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

int main(int argc, char **argv)
{
    if (argc > 2 && !throws())
        return 1;
    long rounds = atol(argv[1]);
    by_new(rounds);
    by_new_array(rounds);
    by_new_nothrow(rounds);
    by_new_aligned(rounds);
    return 0;
}
