// Recording is not ported yet: each way into it fails, so the rest is never called.
#include "capture/attach.h"
#include "capture/child.h"
#include "capture/survey.h"
#include "capture/target.h"

#include "base/fatal.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define UNPORTED "Auger cannot record on Windows yet; record on Linux, and view the profile here"
#define REFUSES          \
    {                    \
        fatal(UNPORTED); \
    }

const struct engine_type *const engine_types[] = { NULL };
const char engine_choices[] = "auto";
const char *const system_without_agent = "Windows";

// clang-format off
struct target *host_target(void) REFUSES
bool child_prepare(struct child *child, char *const *argv, struct error *error) REFUSES
int child_release(struct child *child, const char *name, const string_vec *settings,
                  struct error *error) REFUSES
bool child_wait(struct child *child, int64_t deadline_ns) REFUSES
void child_deinit(struct child *child) REFUSES
int exit_like(struct child_ending ending) REFUSES
struct attachment *attachment_create(uint32_t pid, bool is_controlled, struct error *error) REFUSES
void attachment_destroy(struct attachment *attachment) REFUSES
bool attachment_follow(struct attachment *attachment, const struct engine *engine,
                       struct error *error) REFUSES
void attachment_start(struct attachment *attachment) REFUSES
void attachment_list(const struct attachment *attachment, struct attached_threads *found) REFUSES
void attachment_wait(struct attachment *attachment, int64_t deadline_ns) REFUSES
bool survey_list(uint32_t pid, struct survey *survey, struct error *error) REFUSES
void survey_read(struct survey *survey) REFUSES
void survey_deinit(struct survey *survey) REFUSES
    // clang-format on
