// An allocator built with branch protection, as a library (-DALLOCATOR); a library that only takes
// up addresses (-DBALLAST); and a program that uses the first.
#include <stddef.h>

void *je_malloc(size_t size);
void je_free(void *block);

#if defined(BALLAST)

char BALLAST[160 << 20];

#elif defined(ALLOCATOR)

#include <sys/mman.h>

// These make it a jemalloc, to a profiler.
const char *je_malloc_conf;
void (*je_malloc_message)(void *, const char *);

// It begins by signing its return address.
void *je_malloc(size_t size)
{
    size_t *block =
        mmap(NULL, size + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *block = size + 16;
    return block + 2;
}

// It begins with a `bti`, and then a conditional branch.
void je_free(void *block)
{
    if (block)
        munmap((size_t *)block - 2, ((size_t *)block)[-2]);
}

#ifdef FULL_PAGE // leaves no room after the code, in its last page
__asm__(".pushsection filler, \"ax\"; .balign 4096; .skip 4096; .popsection");
#endif

#else

#include "burn.h"

#include <stdio.h>
#include <stdlib.h>

static void *volatile leaked;

SEPARATE static void leaks(void)
{
    for (int i = 0; i < 10; i++) {
        je_free(leaked = je_malloc(3000));
        je_free(NULL);
        leaked = je_malloc(1000);
        free(leaked = malloc(50));
    }
}

int main(void)
{
    leaks();
    puts("done");
    return 0;
}

#endif
