// What libdw calls, and the build lacks.
#define _SEARCH_PRIVATE
#include <search.h>
#include <stdlib.h>

// Auger reads unwind tables by itself, so libdw never has such a cache.
void __libdw_destroy_frame_cache(void *cache)
{
}

// MinGW has tsearch, but nothing that frees its tree.
void tdestroy(void *root, void (*release)(void *))
{
    node_t *node = root;
    if (!node)
        return;
    tdestroy(node->llink, release);
    tdestroy(node->rlink, release);
    release((void *)node->key);
    free(node);
}
