// The agent is not ported. agent_source_create fails, so nothing that takes its result is called.
#include "capture/agent/absence.h"
#include "capture/agent/region_logs.h"

#include "base/fatal.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)

#define NO_AGENT "this needs Auger's agent, which is not ported to Windows"
#define NEVER_CALLED     \
    {                    \
        fatal(NO_AGENT); \
    }

char *agent_library_path(struct error *error)
{
    error_format(error, NO_AGENT);
    return NULL;
}

struct agent_source *agent_source_create(uint32_t attached_pid, struct error *error)
{
    error_format(error, NO_AGENT);
    return NULL;
}

bool agent_add_preload(string_vec *settings, struct error *error)
{
    return error_set(error, NO_AGENT);
}

void agent_add_companion_preload(string_vec *settings, const char *name)
{
}

const char *agent_obstacle_clause(enum agent_obstacle obstacle)
{
    return NULL;
}

void region_logs_destroy(struct region_logs *logs)
{
}

// clang-format off
struct agent_settings *agent_source_settings(struct agent_source *agents) NEVER_CALLED
void agent_source_serve(struct agent_source *agents, enum agent_request_kind kind,
                        agent_handler *handler, void *context) NEVER_CALLED
void agent_source_start(struct agent_source *agents) NEVER_CALLED
struct source *agent_source_as_source(struct agent_source *agents) NEVER_CALLED
void agent_source_advertise(const struct agent_source *agents, string_vec *settings) NEVER_CALLED
void agent_source_set_paused(struct agent_source *agents, bool paused) NEVER_CALLED
void agent_source_end_last_look(struct agent_source *agents, uint32_t pid) NEVER_CALLED
int64_t agent_source_last_resume_ns(struct agent_source *agents) NEVER_CALLED
void agent_source_hint_stack(struct agent_source *agents, uint32_t pid, uint64_t sp,
                             uint64_t top) NEVER_CALLED
struct region_logs *region_logs_create(struct agent_source *agents) NEVER_CALLED
struct region_log *region_logs_take(struct region_logs *logs, uint32_t pid,
                                    uint64_t token) NEVER_CALLED
void region_log_close(struct region_log *log) NEVER_CALLED
void region_log_release(struct region_log *log, uint64_t position, bool free_memory) NEVER_CALLED
    // clang-format on

    // NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
