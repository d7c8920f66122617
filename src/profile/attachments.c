#include "profile/profile.h"

void attachments_deinit(struct attachments *attached)
{
    vec_free(&attached->facts);
    vec_free(&attached->tallies);
    vec_free(&attached->findings);
    id_table_deinit(&attached->finding_index);
    vec_free(&attached->processes);
    vec_free(&attached->markers);
    vec_free(&attached->regions);
    vec_free(&attached->counters);
    vec_free(&attached->memory);
    vec_free(&attached->code);
    vec_free(&attached->sources);
    arena_deinit(&attached->arena);
    id_table_deinit(&attached->code_index);
    id_table_deinit(&attached->source_index);
    u64_map_deinit(&attached->region_index);
}

void profile_set_fact(struct profile *profile, const char *key, const char *text)
{
    struct fact added = { .key = profile_string(profile, key) };
    added.text = profile_string(profile, text);
    vec_for_each (fact, &profile->attached.facts) {
        if (fact->key == added.key) {
            *fact = added;
            return;
        }
    }
    vec_push(&profile->attached.facts, added);
}

const char *profile_fact(const struct profile *profile, const char *key)
{
    str_id id = strtab_find(&profile->strings, key);
    vec_for_each (fact, &profile->attached.facts)
        if (id && fact->key == id)
            return profile_text(profile, fact->text);
    return NULL;
}

bool profile_is_unfinished(const struct profile *profile)
{
    // A merged profile has the facts of its finished parts too.
    return profile_find_finding(profile, FINDING_UNFINISHED) ||
           (profile_fact(profile, FACT_ENGINE) && !profile_fact(profile, FACT_FINISHED));
}

const char *profile_failure(const struct profile *profile)
{
    const char *status = profile_fact(profile, FACT_EXIT_STATUS);
    return status && strcmp(status, "0") != 0 ? status : NULL;
}

const char *profile_architecture(const struct profile *profile)
{
    const char *stated = profile_fact(profile, FACT_ARCHITECTURE);
    return stated || !profile_fact(profile, FACT_ENGINE) ? stated : ARCHITECTURE_IF_UNSTATED;
}

void profile_add_tally(struct profile *profile, const char *key, int64_t count)
{
    str_id id = profile_string(profile, key);
    vec_for_each (tally, &profile->attached.tallies) {
        if (tally->key == id) {
            tally->count = value_sum(tally->count, count);
            return;
        }
    }
    vec_push(&profile->attached.tallies, (struct tally){ id, count });
}

int64_t profile_tally(const struct profile *profile, const char *key)
{
    str_id id = strtab_find(&profile->strings, key);
    vec_for_each (tally, &profile->attached.tallies)
        if (id && tally->key == id)
            return tally->count;
    return 0;
}

void profile_add_region_total(struct profile *profile, struct region_total added)
{
    struct attachments *attached = &profile->attached;
    uint64_t *position = u64_map_slot(&attached->region_index, added.name);
    if (!*position) {
        vec_push(&attached->regions, (struct region_total){ .name = added.name });
        *position = attached->regions.len;
    }
    struct region_total *total = &attached->regions.items[*position - 1];
    total->count = value_sum(total->count, added.count);
    total->total_ns = value_sum(total->total_ns, added.total_ns);
}

void profile_add_code(struct profile *profile, const struct code *code)
{
    struct attachments *attached = &profile->attached;
    struct id_probe probe =
        id_table_probe(&attached->code_index, hash_mix(code->address, code->mapping));
    for (uint32_t id; id_probe_next(&probe, &id);) {
        const struct code *known = &attached->code.items[id];
        if (known->mapping == code->mapping && known->address == code->address &&
            known->function == code->function)
            return;
    }
    struct code copy = *code;
    copy.bytes.data = arena_copy(&attached->arena, code->bytes.data, code->bytes.size);
    copy.lines = arena_copy(&attached->arena, code->lines, code->line_count * sizeof *code->lines);
    copy.targets =
        arena_copy(&attached->arena, code->targets, code->target_count * sizeof *code->targets);
    id_table_insert(&attached->code_index, &probe, (uint32_t)attached->code.len);
    vec_push(&attached->code, copy);
}

void profile_add_source(struct profile *profile, const struct source_excerpt *excerpt)
{
    struct attachments *attached = &profile->attached;
    struct id_probe probe =
        id_table_probe(&attached->source_index, hash_mix(excerpt->file, excerpt->first_line));
    for (uint32_t id; id_probe_next(&probe, &id);) {
        const struct source_excerpt *known = &attached->sources.items[id];
        if (known->file == excerpt->file && known->first_line == excerpt->first_line &&
            known->text.size >= excerpt->text.size)
            return;
    }
    struct source_excerpt copy = *excerpt;
    copy.text.data = arena_copy(&attached->arena, excerpt->text.data, excerpt->text.size);
    id_table_insert(&attached->source_index, &probe, (uint32_t)attached->sources.len);
    vec_push(&attached->sources, copy);
}
