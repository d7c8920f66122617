#include "profile/sample_order.h"

#include "os/large_table.h"

static uint32_t *order_samples(const struct profile *profile)
{
    const struct stack *stacks = profile->stacks.items;
    // First how many samples a stack's subtree has, then where the next of them goes.
    AUTO_FREE uint32_t *next = table_alloc(profile->stacks.len, sizeof *next);
    vec_for_each (sample, &profile->samples)
        next[sample->stack]++;
    for (size_t id = profile->stacks.len; --id;)
        next[stacks[id].parent] += next[id];
    next[0] = 0;
    for (size_t id = 1; id < profile->stacks.len; id++) {
        uint32_t count = next[id];
        next[id] = next[stacks[id].parent];
        next[stacks[id].parent] += count;
    }
    uint32_t *order = xcalloc(profile->samples.len, sizeof *order);
    for (uint32_t id = 0; id < profile->samples.len; id++)
        order[next[profile->samples.items[id].stack]++] = id;
    return order;
}

const uint32_t *profile_sample_order(const struct profile *profile, uint32_t **made)
{
    if (profile->sample_order.len == profile->samples.len)
        return profile->sample_order.items;
    return *made = order_samples(profile);
}

// Then each stack's parent is the stack before it, or a caller of that one.
static bool is_depth_first(const struct profile *profile)
{
    const struct stack *stacks = profile->stacks.items;
    for (uint32_t id = 1; id < profile->stacks.len; id++) {
        uint32_t caller = id - 1;
        while (caller > stacks[id].parent)
            caller = stacks[caller].parent;
        if (caller != stacks[id].parent)
            return false;
    }
    return true;
}

static void sort_stacks(struct profile *profile)
{
    size_t count = profile->stacks.len;
    struct stack *stacks = profile->stacks.items, *sorted = table_alloc(count, sizeof *sorted);
    // First how many descendants a stack has, then where its next child goes.
    AUTO_FREE uint32_t *next = table_alloc(count, sizeof *next);
    for (size_t id = count; --id;)
        next[stacks[id].parent] += next[id] + 1;
    next[0] = 1;
    for (size_t id = 1; id < count; id++) {
        // Once a stack is moved, its old `parent` holds its new id.
        uint32_t parent = stacks[id].parent, place = next[parent];
        sorted[place] = (struct stack){ stacks[parent].parent, stacks[id].location };
        stacks[id].parent = place;
        next[parent] += next[id] + 1;
        next[id] = place + 1;
    }
    vec_for_each (sample, &profile->samples)
        sample->stack = stacks[sample->stack].parent;
    free(stacks);
    profile->stacks.items = sorted;
    profile->stacks.cap = count;
}

void profile_prepare_for_queries(struct profile *profile)
{
    profile_release_indices(profile);
    if (profile->samples.len && profile->sample_order.len == profile->samples.len)
        return;
    if (!is_depth_first(profile))
        sort_stacks(profile);
    vec_free(&profile->sample_order);
    profile->sample_order.items = order_samples(profile);
    profile->sample_order.len = profile->sample_order.cap = profile->samples.len;
}
