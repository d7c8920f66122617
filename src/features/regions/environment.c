#include "base/text.h"
#include "capture/agent/source.h"
#include "features/regions/regions.h"
#include "protocol/regions.h"

// Returns false when the user has named another collector, which stays.
static bool offer_collector(string_vec *settings, const char *variable, const char *path)
{
    const char *own = getenv(variable);
    if (own && *own && !text_equal(path_basename(own), path_basename(path)))
        return false;
    vec_push(settings, xasprintf("%s=%s", variable, path));
    return true;
}

char *regions_environment(string_vec *settings)
{
    struct error error;
    AUTO_FREE char *agent = agent_library_path(&error);
    if (!agent)
        return xasprintf("Regions and pauses cannot be recorded: %s.", error.message);
    vec_push(settings, xasprintf(AGENT_LIBRARY_VARIABLE "=%s", agent));

    AUTO_FREE char *jit =
        xasprintf("%.*s" AGENT_JIT_FILE_NAME, (int)(path_basename(agent) - agent), agent);
    bool has_itt = offer_collector(settings, "INTEL_LIBITTNOTIFY64", agent);
    bool has_jit = offer_collector(settings, "INTEL_JIT_PROFILER64", jit);
    if (has_itt && has_jit)
        return NULL;
    return xasprintf("%s%s%s names another collector, so those ITT calls did not reach Auger. "
                     "Unset it to record them.",
                     has_itt ? "" : "INTEL_LIBITTNOTIFY64", has_itt || has_jit ? "" : " or ",
                     has_jit ? "" : "INTEL_JIT_PROFILER64");
}
