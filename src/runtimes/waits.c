// What a blocked thread's stack says about its wait: that it is a pool's thread with no work, or
// which of a runtime's primitives it waits in. Frames are read from the innermost outwards.
#include "base/text.h"
#include "runtimes/runtime.h"
#include "runtimes/runtimes.h"

struct reading {
    const char *category;
    bool is_parked;
    bool has_pool_frame, has_other_frame;
};

static void read_frame(struct reading *reading, const struct frame_identity *frame)
{
    struct waiting waiting = runtimes_waiting(frame);
    if (!reading->category && (reading->is_parked || !waiting.only_when_parked))
        reading->category = waiting.category;
    reading->is_parked |= waiting.role == ROLE_PARKING ||
                          (waiting.role == ROLE_POOL_WAIT && !reading->has_other_frame);
    reading->has_pool_frame |= waiting.role == ROLE_POOL;
    // Event loops such as UCX's wait under an alloca, where the stack may be cut.
    reading->has_other_frame |=
        waiting.role == ROLE_PROGRAM && !text_equal(frame->name, FRAME_TRUNCATED);
}

const char *runtimes_wait_category(const struct profile *profile, uint32_t stack,
                                   const char *by_system_call, bool may_be_idle)
{
    struct reading reading = { 0 };
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t id = profile->stacks.items[stack].location;
        const struct location *location = &profile->locations.items[id];
        str_id module = profile->mappings.items[location->mapping].file;
        for (size_t i = 0; i < location->line_count; i++) {
            const struct function *function =
                &profile->functions.items[profile_lines(profile, id)[i].function];
            read_frame(&reading, &(struct frame_identity){
                                     .name = profile_text(profile, function->name),
                                     .file = profile_text(profile, function->file),
                                     .module = path_basename(profile_text(profile, module)),
                                     .origin = function->origin });
        }
    }
    if (may_be_idle && (reading.is_parked || (reading.has_pool_frame && !reading.has_other_frame)))
        return CATEGORY_IDLE;
    return reading.category ? reading.category : by_system_call;
}
