#include "load/missing_ranks.h"

#include "base/text.h"

enum {
    LARGEST_JOB = 1 << 24,
    LONGEST_LIST = 200
};

static const struct finding_kind RANKS_MISSING = {
    FINDING_RANKS_MISSING, SEVERITY_WARNING,
    "{0|Rank|Ranks} {subject} of {1} {0|is|are} missing; the others are used. Check that every "
    "host writes to a shared folder, or copy their files here."
};

static const struct finding_kind STRAY_RANKS = {
    "stray-ranks", SEVERITY_WARNING,
    "The job had {0} ranks, but there are files up to rank {1}. They are counted too; remove "
    "them if an earlier run left them."
};

// As in "2, 5-7". Returns how many there are.
static size_t list_absent(const bool *present, size_t size, buffer *list)
{
    size_t count = 0;
    for (size_t first = 0, end; first < size; first = end + 1) {
        for (end = first; end < size && !present[end];)
            end++;
        count += end - first;
        if (end == first || list->len > LONGEST_LIST)
            continue;
        buffer_printf(list, "%s%zu", list->len ? ", " : "", first);
        if (end - first > 1)
            buffer_printf(list, "-%zu", end - 1);
        if (list->len > LONGEST_LIST)
            buffer_add_text(list, ", ...");
    }
    return count;
}

void warn_of_missing_ranks(struct profile *profile)
{
    const char *size_text = profile_fact(profile, FACT_RANKS);
    int64_t size, rank, strays = 0;
    if (!size_text || !text_parse_i64(size_text, &size) || size < 1 || size > LARGEST_JOB)
        return;
    AUTO_FREE bool *present = xcalloc((size_t)size, sizeof *present);
    str_id key = strtab_find(&profile->strings, LABEL_RANK);
    vec_for_each (label, &profile->labels) {
        if (label->key != key || !text_parse_i64(profile_text(profile, label->text), &rank) ||
            rank < 0)
            continue;
        if (rank < size)
            present[rank] = true;
        else
            strays = MAX(strays, rank);
    }
    AUTO_VEC buffer list = { 0 };
    size_t absent = list_absent(present, (size_t)size, &list);
    if (absent)
        profile_add_finding(profile, (struct finding){ &RANKS_MISSING, buffer_text(&list),
                                                       .amounts = { (int64_t)absent, size } });
    if (strays)
        profile_add_finding(profile, (struct finding){ &STRAY_RANKS, .amounts = { size, strays } });
}
