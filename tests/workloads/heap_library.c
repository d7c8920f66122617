// A library that leaks. With -DPREFIX=..., it uses an allocator of its own by those names.
#include <stddef.h>

#ifndef PREFIX
#define PREFIX
#endif
#define JOINED(prefix, name) prefix##name
#define PREFIXED(prefix, name) JOINED(prefix, name)

void *PREFIXED(PREFIX, malloc)(size_t size);
void PREFIXED(PREFIX, free)(void *block);

void *volatile leaked;

void library_leaks(size_t size)
{
    leaked = PREFIXED(PREFIX, malloc)(size);
    PREFIXED(PREFIX, free)(leaked);
    leaked = PREFIXED(PREFIX, malloc)(size);
}
