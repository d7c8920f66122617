// The library that is preloaded so that Julia's tasks get spawners. It has no constructor and needs
// no other library, so nothing of it runs in any other program.
//
// The `main` of julia calls jl_load_repl once the runtime is loaded, and before it has a thread.
#include "protocol/regions.h"

#include <dlfcn.h>
#include <stdlib.h>

#pragma weak dlopen
#pragma weak dlsym
#pragma weak dlerror
#pragma weak getenv

__attribute__((visibility("default"))) int jl_load_repl(int count, char **arguments);

int jl_load_repl(int count, char **arguments)
{
    int (*next)(int, char **) = (int (*)(int, char **))dlsym(RTLD_NEXT, "jl_load_repl");
    const char *path = getenv(AGENT_LIBRARY_VARIABLE);
    void *agent = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*hook_tasks)(int) = agent ? (int (*)(int))dlsym(agent, "auger_agent_tasks") : NULL;
    if (hook_tasks)
        hook_tasks(false);
    dlerror();
    return next(count, arguments);
}
