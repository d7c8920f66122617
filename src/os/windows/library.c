#include "os/windows/win32.h"

#include "os/library.h"

// The working folder is not searched: it may be a stranger's, with a profile in it.
void *library_function(const char *library, const char *name)
{
    HMODULE module = LoadLibraryExA(library, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    return module ? (void *)GetProcAddress(module, name) : NULL;
}
