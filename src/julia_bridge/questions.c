// Lists the addresses of a recording that the package is to look up in Julia (see script.h).
#include "julia_bridge/script.h"
#include "julia_bridge/section.h"

#include <inttypes.h>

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
             at = recording->stacks.items[at].parent) {
            uint32_t id = recording->stacks.items[at].location;
            if (location_is_unknown(recording, id) && is_new(&locations, pid, id))
                buffer_printf(out, "%" PRIu32 " %" PRIu32 " %" PRIu64 "\n", pid, id,
                              recording->locations.items[id].address);
        }
    }
}
