// Starts the agent. It runs before every other constructor, even libc's, so `getenv` is not ready.
#include "core/agent.h"
#include "guards/guards.h"
#include "heap/heap.h"
#include "timer/timer.h"

#include <unistd.h>

extern void __tsan_init(void) __attribute__((weak));

static void stay_out(enum withdrawal_cause cause)
{
    timer_announce();
    agent_withdraw(cause);
    agent_release_ring();
}

__attribute__((constructor)) static void agent_start(int count, char **arguments,
                                                     char **environment)
{
    (void)count;
    (void)arguments;
    static bool has_started;
    if (has_started)
        return;
    has_started = true;
    // Clang's ThreadSanitizer replaces libc's string functions with ones that crash until then.
    if (__tsan_init)
        __tsan_init();
    // Only glibc gives a constructor arguments.
    if (!agent_has_glibc())
        environment = environ;
    if (!seccomp_is_known_harmless(environment))
        return;
    agent_stack_init();
    agent_link_init(environment);
    if (!agent_has_glibc())
        return stay_out(WITHDRAWAL_OTHER_LIBC);
    // Valgrind replaces the allocator and the signals itself.
    if (agent_preloads(environment, "/vgpreload_") && agent_preloads(environment, AGENT_FILE_NAME))
        return stay_out(WITHDRAWAL_VALGRIND);
    if (agent_link() && agent_variable(environment, AGENT_VARIABLE))
        hooks_install((const struct hook *const[]){ seccomp_hooks, locking_hooks, NULL });
    timer_start();
    heap_start(environment);
}

#if !__GLIBC_PREREQ(2, 34)
// Only one library can start first, and here libpthread takes that place. But each library calls
// gprof's hook before its constructors, and libc has set `environ` by then.
__attribute__((visibility("default"))) void __gmon_start__(void)
{
    if (environ)
        agent_start(0, NULL, environ);
}
#endif
