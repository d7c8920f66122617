// The memory of a Julia, as julia_memory.h lays it out.
#include "fuzz.h"

#include "julia_memory.h"

enum {
    MOST_READS = 5000000 // of one value: more would hold up the tracker
};

struct world {
    struct target target;
    VEC(struct bytes) parts;
    struct u64_map by_address;
    size_t reads;
};

static size_t read_memory(struct target *target, uint32_t tid, uint64_t address, void *out,
                          size_t size)
{
    (void)tid;
    struct world *world = (struct world *)target;
    REQUIRE(++world->reads < MOST_READS);
    const uint64_t *index = u64_map_find(&world->by_address, address & INT64_MAX);
    if (!index)
        return 0;
    struct bytes part = world->parts.items[*index];
    memset(out, 0, size);
    memcpy(out, part.data, MIN(size, part.size));
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over((struct bytes){ data, size });
    struct julia_roots roots;
    struct bytes first = next_part(&input);
    if (first.size != sizeof roots)
        return 0;
    memcpy(&roots, first.data, sizeof roots);
    struct world world = { .target.read_memory = read_memory };
    while (input.left > 2) {
        struct bytes part = next_part(&input);
        uint64_t address;
        if (part.size < sizeof address)
            continue;
        memcpy(&address, part.data, sizeof address);
        *u64_map_slot(&world.by_address, address & INT64_MAX) = world.parts.len;
        vec_push(&world.parts,
                 (struct bytes){ part.data + sizeof address, part.size - sizeof address });
    }
    AUTO_VEC buffer text = { 0 };
    read_in_every_way((struct process_memory){ &world.target, 1 }, &roots, &text);
    vec_free(&world.parts);
    u64_map_deinit(&world.by_address);
    return 0;
}
