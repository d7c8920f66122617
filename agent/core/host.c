// What the agent needs of the C library that only glibc has. All of it is weak, since musl's loader
// would otherwise refuse to start the program.
#include "core/agent.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

extern const char *gnu_get_libc_version(void) __attribute__((weak));
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *)
    __attribute__((weak));

bool agent_has_glibc(void)
{
    return gnu_get_libc_version != NULL;
}

// glibc's own, which is linked into each file that calls it, needs __register_atfork.
__asm__(".hidden pthread_atfork");
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    return __register_atfork ? __register_atfork(prepare, parent, child, NULL) : ENOSYS;
}

char *agent_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (char *const *entry = environment; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

bool agent_preloads(char *const *environment, const char *library)
{
    const char *libraries = agent_variable(environment, "LD_PRELOAD");
    return libraries && strstr(libraries, library);
}
