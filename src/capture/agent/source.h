// The recorder's side of the agent. A thread of its own listens on a Unix socket, gives each
// process that joins a ring in shared memory, and answers its other requests. The draining thread
// empties the rings, and frees each when its process has gone or has joined again after an exec.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "capture/source.h"
#include "protocol/agent.h"

struct agent_source;

// Answers a request on the source's own thread. `request` is untrusted and starts with its
// `struct agent_request`; `fd` came with it, or is -1, and is closed afterwards.
typedef void agent_handler(void *context, uint32_t pid, struct bytes request, int fd,
                           buffer *reply);

// `attached_pid` is the process being attached to, or 0 when the recorder starts the program.
// Nothing can join before agent_source_start.
struct agent_source *agent_source_create(uint32_t attached_pid, struct error *error);
// Change these, and add handlers, before the start.
struct agent_settings *agent_source_settings(struct agent_source *agents);
void agent_source_serve(struct agent_source *agents, enum agent_request_kind kind,
                        agent_handler *handler, void *context);
void agent_source_start(struct agent_source *agents);
// Drain and destroy it through this.
struct source *agent_source_as_source(struct agent_source *agents);

// The value for AGENT_VARIABLE.
const char *agent_source_address(const struct agent_source *agents);
// Appends the "NAME=VALUE" settings by which an agent, once loaded, joins this source.
void agent_source_advertise(const struct agent_source *agents, string_vec *settings);

// Any thread may call the rest.
void agent_source_set_paused(struct agent_source *agents, bool paused);
// Lets a process go on that waits after an EVENT_HEAP_ENDING.
void agent_source_end_last_look(struct agent_source *agents, uint32_t pid);
// When a living process last asked to resume, or 0.
int64_t agent_source_last_resume_ns(struct agent_source *agents);
// Tells a process that the stack which held `sp` ends at `top`, so that it copies no more than
// that. With a `top` of 0, the copy was too short.
void agent_source_hint_stack(struct agent_source *agents, uint32_t pid, uint64_t sp, uint64_t top);

// The agent's file, beside this program or in ../lib/auger. The caller frees it.
char *agent_library_path(struct error *error);
// Appends the "NAME=VALUE" settings that preload the agent, after the user's own libraries.
bool agent_add_preload(string_vec *settings, struct error *error);
// The same for a library of that name beside the agent, and after the agent if that is preloaded.
// Does nothing where it cannot.
void agent_add_companion_preload(string_vec *settings, const char *name);
