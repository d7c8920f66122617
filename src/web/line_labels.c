#include "web/line_labels.h"

#include "query/rows.h"
#include "web/api.h"

enum {
    MOST_PER_LINE = 8
};

struct line_label {
    int64_t value;
    uint32_t line;
    str_id text;
    const struct entry *last; // counted, so that a recursive function counts it once
};

static int compare_labels(const void *left, const void *right)
{
    const struct line_label *a = left, *b = right;
    return COMPARE(a->line, b->line) ?: larger_first(a->value, b->value) ?: COMPARE(a->text, b->text);
}

json_t *line_labels_json(const struct listing *listing, const char *key)
{
    const struct selection *selection = listing->selection;
    const struct profile *profile = selection->profile;
    const struct path_node *nodes = selection->nodes.items;
    str_id key_id = strtab_find(&profile->strings, key);
    AUTO_VEC VEC(struct line_label) found = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map places = { 0 };
    for (size_t i = 0; key_id && i < selection->entries.len; i++) {
        const struct entry *entry = &selection->entries.items[i];
        const struct label *label =
            profile_find_label(profile, entry_label_set(selection, entry), key_id);
        for (uint32_t at = entry->node; label && label->text && at; at = nodes[at].parent) {
            if (!listing->function_of_frame[nodes[at].frame])
                continue;
            uint32_t line = selection->frames.items[nodes[at].frame].line;
            uint64_t *place = u64_map_slot(&places, (uint64_t)label->text << 32 | line);
            if (!*place) {
                vec_push(&found, (struct line_label){ .line = line, .text = label->text });
                *place = found.len;
            }
            struct line_label *sum = &found.items[*place - 1];
            sum->value = value_sum(sum->value, sum->last == entry ? 0 : entry->value);
            sum->last = entry;
        }
    }
    vec_sort(&found, compare_labels);
    json_t *labels = json_array();
    for (size_t i = 0; i < found.len; i++) {
        const struct line_label *at = &found.items[i];
        if (i < MOST_PER_LINE || at[-MOST_PER_LINE].line != at->line)
            json_array_append_new(labels,
                                  json_pack("{sI so sI}", "line", json_int(at->line), "name",
                                            api_text(profile_text(profile, at->text)), "value",
                                            json_int(at->value)));
    }
    return labels;
}
