// Windows gives the CPU's counters only to event tracing, which needs an administrator.
#include "capture/counters.h"

struct counters *counters_choose(const string_vec *names, int64_t rate_hz, struct error *error)
{
    (void)names, (void)rate_hz;
    error_format(error, "--event is not ported to Windows; drop it, or record on Linux");
    return NULL;
}

void counters_destroy(struct counters *counters)
{
    (void)counters;
}
