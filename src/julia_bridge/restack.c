#include "julia_bridge/restack.h"

void restacker_deinit(struct restacker *restacker)
{
    u64_map_deinit(&restacker->done);
    vec_free(&restacker->path);
}

uint32_t restack(struct restacker *restacker, uint32_t stack)
{
    struct profile *profile = restacker->profile;
    u32_vec *path = &restacker->path;
    for (; stack && !u64_map_find(&restacker->done, stack);
         stack = profile->stacks.items[stack].parent)
        vec_push(path, stack);
    uint32_t made = (uint32_t)*u64_map_slot(&restacker->done, stack);
    while (path->len) {
        stack = path->items[--path->len];
        uint32_t location = profile->stacks.items[stack].location;
        const uint64_t *replacement = u64_map_find(restacker->replacements, location);
        if (!replacement || *replacement)
            made = profile_stack(profile, made, replacement ? (uint32_t)*replacement : location);
        *u64_map_slot(&restacker->done, stack) = made;
    }
    return made;
}

static bool is_native(const struct profile *profile, uint32_t location)
{
    for (size_t i = 0; i < profile->locations.items[location].line_count; i++) {
        uint32_t function = profile_lines(profile, location)[i].function;
        uint32_t origin = profile->functions.items[function].origin;
        if (origin == ORIGIN_MANAGED || origin == ORIGIN_SYNTHETIC)
            return false;
    }
    return true;
}

void restack_without_native_frames(struct profile *profile)
{
    CLEANUP(u64_map_deinit) struct u64_map removed = { 0 };
    for (uint32_t id = 1; id < profile->locations.len; id++)
        if (is_native(profile, id))
            u64_map_slot(&removed, id);
    AUTO_RESTACKER struct restacker restacker = { .profile = profile, .replacements = &removed };
    // Threads that run no Julia code, such as the collector's, keep their time.
    uint32_t native = profile_named_location(profile, "[native]", ORIGIN_SYNTHETIC);
    vec_for_each (sample, &profile->samples) {
        sample->stack = restack(&restacker, sample->stack);
        if (!sample->stack)
            sample->stack = profile_stack(profile, 0, native);
    }
}

void restack_with_type_frames(struct profile *profile)
{
    str_id key = profile_string(profile, LABEL_TYPE);
    vec_for_each (sample, &profile->samples) {
        const struct label *type = profile_find_label(profile, sample->label_set, key);
        if (!type)
            continue;
        AUTO_FREE char *name = xasprintf("Alloc: %s", profile_text(profile, type->text));
        sample->stack = profile_stack(profile, sample->stack,
                                      profile_named_location(profile, name, ORIGIN_SYNTHETIC));
    }
}
