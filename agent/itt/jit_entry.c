// What Intel's JIT profiling library looks for in the file named by INTEL_JIT_PROFILER64. It is a
// file of its own: in the agent, which may be preloaded, these names would replace a program's.
#include "regions/regions.h"

AGENT_EXPORT unsigned Initialize(void)
{
    return auger_agent_join(NULL); // 1 also means that a sampling profiler runs
}

AGENT_EXPORT unsigned NotifyEvent(unsigned event, const void *data)
{
    return auger_agent_jit_event(event, data);
}
