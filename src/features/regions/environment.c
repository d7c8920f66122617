// The variables through which a program's instrumentation finds the agent.
#include "base/text.h"
#include "capture/agent/source.h"
#include "features/regions/regions.h"
#include "profile/finding.h"
#include "protocol/regions.h"

static const struct finding_kind agent_missing = {
    "agent-missing", SEVERITY_WARNING, "Regions and pauses cannot be recorded: {detail}."
};
static const struct finding_kind other_collector = {
    "other-collector", SEVERITY_WARNING,
    "{subject} names another collector, so those ITT calls did not reach Auger. Unset it to record "
    "them."
};

// Returns false when the user has named another collector, which stays.
static bool offer_collector(string_vec *settings, const char *variable, const char *path)
{
    const char *own = getenv(variable);
    if (own && *own && !text_equal(path_basename(own), path_basename(path)))
        return false;
    vec_push(settings, xasprintf("%s=%s", variable, path));
    return true;
}

void regions_environment(string_vec *settings, struct profile *profile)
{
    struct error error;
    AUTO_FREE char *agent = agent_library_path(&error);
    if (!agent)
        return profile_add_finding(
            profile, (struct finding){ .kind = &agent_missing, .detail = error.message });
    vec_push(settings, xasprintf(AGENT_LIBRARY_VARIABLE "=%s", agent));

    AUTO_FREE char *jit =
        xasprintf("%.*s" AGENT_JIT_FILE_NAME, (int)(path_basename(agent) - agent), agent);
    bool has_itt = offer_collector(settings, "INTEL_LIBITTNOTIFY64", agent);
    bool has_jit = offer_collector(settings, "INTEL_JIT_PROFILER64", jit);
    if (has_itt && has_jit)
        return;
    AUTO_FREE char *variables =
        xasprintf("%s%s%s", has_itt ? "" : "INTEL_LIBITTNOTIFY64", has_itt || has_jit ? "" : " or ",
                  has_jit ? "" : "INTEL_JIT_PROFILER64");
    profile_add_finding(profile,
                        (struct finding){ .kind = &other_collector, .subject = variables });
}
