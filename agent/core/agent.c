// Starts the agent. It runs before every other constructor, even libc's, so `getenv` is not ready.
#include "core/agent.h"
#include "heap/heap.h"
#include "timer/timer.h"

__attribute__((constructor)) static void agent_start(int count, char **arguments,
                                                     char **environment)
{
    (void)count;
    (void)arguments;
    agent_stack_init();
    agent_link_init(environment);
    timer_start();
    heap_start(environment);
}
