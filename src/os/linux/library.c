#include "os/library.h"

#include <dlfcn.h>
#include <stddef.h>

void *library_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY);
    return handle ? dlsym(handle, name) : NULL;
}
