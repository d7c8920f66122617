#include "record/spawners.h"

#include "profile/vocabulary.h"
#include "record/note.h"

enum {
    MOST_BYTES = 128 << 20,
    // A feature may hold on to a trace, and post it after its promise was kept.
    REMEMBERED_ANSWERS = 1 << 16
};

void spawners_deinit(struct spawners *spawners)
{
    vec_for_each (spawner, &spawners->all)
        free(*spawner);
    vec_free(&spawners->all);
    id_table_deinit(&spawners->index);
    vec_free(&spawners->promises);
}

static bool has_sites(const struct spawner *spawner, const struct stack_frame *frames, size_t depth)
{
    size_t same = 0;
    while (same < depth && same < spawner->depth && spawner->sites[same] == frames[same].site)
        same++;
    return same == depth && same == spawner->depth;
}

const struct spawner *spawners_intern(struct spawners *spawners, const struct spawner *parent,
                                      const struct trace *trace, size_t skipped)
{
    if (skipped >= trace->frames.len)
        return NULL;
    const struct stack_frame *frames = trace->frames.items + skipped;
    size_t depth = trace->frames.len - skipped;
    bool truncated = trace->end != WALK_WHOLE;
    uint64_t hash = hash_mix((uintptr_t)parent, truncated);
    for (size_t i = 0; i < depth; i++)
        hash = hash_mix(hash, (uintptr_t)frames[i].site);
    struct id_probe probe = id_table_probe(&spawners->index, hash);
    for (uint32_t id; id_probe_next(&probe, &id);) {
        const struct spawner *known = spawners->all.items[id];
        if (known->parent == parent && known->truncated == truncated &&
            has_sites(known, frames, depth))
            return known;
    }
    size_t size = sizeof(struct spawner) + depth * sizeof(struct site *);
    if (spawners->bytes + size > MOST_BYTES)
        return NULL;
    spawners->bytes += size;
    struct spawner *made = xmalloc(size);
    *made = (struct spawner){ .parent = parent, .depth = (uint32_t)depth, .truncated = truncated };
    for (size_t i = 0; i < depth; i++)
        made->sites[i] = frames[i].site;
    id_table_insert(&spawners->index, &probe, (uint32_t)spawners->all.len);
    vec_push(&spawners->all, made);
    return made;
}

const struct spawner *spawners_put_under(struct spawners *spawners, const struct spawner *parent,
                                         const struct spawner *spawner)
{
    struct trace trace = { .end = spawner->truncated ? WALK_BROKEN : WALK_WHOLE };
    for (size_t i = 0; i < spawner->depth; i++)
        vec_push(&trace.frames, (struct stack_frame){ .site = spawner->sites[i] });
    spawner = spawners_intern(spawners, parent, &trace, 0);
    vec_free(&trace.frames);
    return spawner;
}

struct spawner_link spawners_promise(struct spawners *spawners)
{
    struct spawner_link link = { SPAWNER_PROMISED,
                                 spawners->first_promise + (uint32_t)spawners->promises.len, NULL };
    vec_push(&spawners->promises, link);
    return link;
}

void spawners_keep_promise(struct spawners *spawners, struct spawner_link answer)
{
    spawners->promises.items[spawners->kept_promises++] = answer;
}

size_t spawners_answer_notes(struct spawners *spawners, buffer *notes)
{
    size_t ready = notes->len;
    for (size_t at = 0; spawners->promises.len && at < ready;) {
        struct note *note = (struct note *)(notes->items + at);
        if (note->spawner.state == SPAWNER_PROMISED) {
            uint32_t index = note->spawner.promise - spawners->first_promise;
            note->spawner = index < spawners->promises.len ? spawners->promises.items[index]
                                                           : spawner_link_to(NULL);
        }
        if (note->spawner.state == SPAWNER_ESTIMATED && !note->owner.labels.estimate)
            note->owner.labels.estimate = ESTIMATE_SPAWNER;
        if (note->spawner.state == SPAWNER_PROMISED)
            ready = at;
        at += note_size(note);
    }
    if (spawners->kept_promises >= (size_t)2 * REMEMBERED_ANSWERS) {
        vec_splice(&spawners->promises, 0, REMEMBERED_ANSWERS, 0);
        spawners->first_promise += REMEMBERED_ANSWERS;
        spawners->kept_promises -= REMEMBERED_ANSWERS;
    }
    return ready;
}
