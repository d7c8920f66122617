// Lists the addresses of a recording that the package is to look up in Julia (see script.h).
#include "base/text.h"
#include "julia_bridge/script.h"
#include "julia_bridge/section.h"

#include <inttypes.h>

static bool is_julia_code(const struct profile *profile, uint32_t id)
{
    uint32_t count = profile->locations.items[id].line_count;
    return count &&
           profile->functions.items[profile_lines(profile, id)[count - 1].function].origin ==
               ORIGIN_MANAGED;
}

static void add_question(const struct profile *profile, uint32_t pid, uint32_t id, buffer *out)
{
    struct location location = profile->locations.items[id];
    const char *file = profile_text(profile, profile->mappings.items[location.mapping].file);
    if ((location_is_unknown(profile, id) || is_julia_code(profile, id)) && !strchr(file, '\n'))
        buffer_printf(out, "%" PRIu32 " %" PRIu32 " %" PRIu64 " %s\n", pid, id, location.address,
                      text_equal(file, "[jit]") ? "" : file);
}

// Whether the process meets this id for the first time.
static bool is_new(struct u64_map *seen, uint32_t pid, uint32_t id)
{
    return !(*u64_map_slot(seen, (uint64_t)(pid & INT32_MAX) << 32 | id))++;
}

void script_add_questions(const struct profile *recording, buffer *out)
{
    CLEANUP(u64_map_deinit) struct u64_map stacks = { 0 }, locations = { 0 };
    vec_for_each (sample, &recording->samples) {
        uint32_t pid = label_set_pid(recording, sample->label_set);
        for (uint32_t at = sample->stack; at && is_new(&stacks, pid, at);
             at = recording->stacks.items[at].parent)
            if (is_new(&locations, pid, recording->stacks.items[at].location))
                add_question(recording, pid, recording->stacks.items[at].location, out);
    }
}
