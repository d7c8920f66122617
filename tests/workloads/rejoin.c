// Opens the agent named by its argument, as the Julia package does. For each number on its input,
// it joins whichever recorder is attached and runs that many regions.
#include "burn.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CALL(name, result, parameters) ((result(*) parameters)dlsym(agent, "auger_agent_" name))

static SEPARATE void work(void)
{
    burn_seconds(0.02);
}

int main(int argc, char **argv)
{
    void *agent = dlopen(argv[argc - 1], RTLD_NOW);
    char line[32];
    uint64_t low = (uint64_t)line - 65536, high = (uint64_t)line;
    while (agent && fgets(line, sizeof line, stdin)) {
        int joined = CALL("join", int, (const char *))(NULL);
        CALL("resume", void, (void))();
        for (int i = atoi(line); i > 0; i--) {
            CALL("overlapped_begin", void, (const char *, uint64_t))("call", i);
            CALL("task_begin", void, (const char *, uint64_t, uint64_t))("task", low, high + 4096);
            work();
            CALL("task_end", void, (uint64_t))(low);
            CALL("overlapped_end", void, (uint64_t))(i);
        }
        CALL("pause", void, (void))();
        printf("joined %d\n", joined);
        fflush(stdout);
    }
    return !agent;
}
