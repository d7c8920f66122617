#include "query/group_aliases.h"

#include <inttypes.h>

static str_id label_text(const struct profile *profile, uint32_t set, str_id key)
{
    const struct label *label = key ? profile_find_label(profile, set, key) : NULL;
    return label ? label->text : 0;
}

// A process's early samples may lack its rank, so all of its label sets are tried.
str_id *grouping_ranks(const struct grouping *grouping, const struct profile *profile)
{
    str_id key = strtab_find(&profile->strings, LABEL_RANK);
    str_id *ranks = xcalloc(grouping->groups.len, sizeof *ranks);
    for (uint32_t set = 0; set < profile->label_sets.len; set++) {
        uint32_t group = grouping->group_of_set[set];
        if (group != GROUP_NONE && !ranks[group])
            ranks[group] = label_text(profile, set, key);
    }
    return ranks;
}

string_vec grouping_aliases(const struct grouping *grouping, const struct profile *profile,
                            const char *key)
{
    AUTO_FREE str_id *ranks = grouping_ranks(grouping, profile);
    str_id key_id = strtab_find(&profile->strings, key);
    CLEANUP(u64_map_deinit) struct u64_map seen = { 0 }; // by name and rank
    string_vec aliases = { 0 };
    for (size_t i = 0; i < grouping->groups.len; i++) {
        str_id name = label_text(profile, grouping->groups.items[i].label_set, key_id);
        uint64_t nth = ++*u64_map_slot(&seen, (uint64_t)name << 32 | ranks[i]);
        buffer alias = { 0 };
        buffer_add_text(&alias, name ? profile_text(profile, name) : key);
        if (ranks[i])
            buffer_printf(&alias, " (rank %s)", profile_text(profile, ranks[i]));
        if (!ranks[i] || nth > 1)
            buffer_printf(&alias, " #%" PRIu64, nth);
        vec_push(&aliases, buffer_text(&alias));
    }
    return aliases;
}
