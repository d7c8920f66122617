#include "query/diff_notes.h"

#include "base/text.h"

static bool has_text(const string_vec *texts, const char *wanted)
{
    vec_for_each (text, texts)
        if (text_equal(*text, wanted))
            return true;
    return false;
}

static void add_once(string_vec *texts, char *text)
{
    if (has_text(texts, text))
        free(text);
    else
        vec_push(texts, text);
}

// Counts, by side, the runs that have the note.
static void count_note(const struct diff *diff, const char *note, size_t counts[2])
{
    counts[DIFF_OLD] = counts[DIFF_NEW] = 0;
    vec_for_each (run, &diff->runs)
        counts[run->side] += has_text(&run->selection->notes, note);
}

// A side's first run speaks for it, since the notes of the others differ mostly in their amounts.
static void add_notes_of_side(struct diff *diff, enum diff_side side)
{
    const struct selection *first = diff->sides[side];
    vec_for_each (note, &first->notes) {
        size_t counts[2];
        count_note(diff, *note, counts);
        if (has_text(&first->unmatched, *note) && counts[side] < diff->run_count[side])
            continue;
        if (counts[!side] == diff->run_count[!side])
            add_once(&diff->both->notes, xstrdup(*note));
        else
            add_once(&diff->both->notes, xasprintf("%s: %s", side ? "New" : "Old", *note));
    }
}

// Why the run is not the whole of a program that did its work, or NULL. The caller frees it.
static char *find_failure(const struct diff_input *input, const char *metric)
{
    const struct profile *profile = input->profile;
    const char *status = profile_failure(profile);
    if (status)
        return xasprintf("The program failed in %s, with exit status %s.", input->name, status);
    if (profile_is_unfinished(profile))
        return xasprintf("The recording was cut off, or still goes on, in %s.", input->name);
    if (profile_find_finding(profile, FINDING_RANKS_MISSING) ||
        profile_find_finding(profile, FINDING_FILE_LEFT_OUT))
        return xasprintf("Ranks or files are missing from %s.", input->name);
    if (!profile_metric_total(profile, metric))
        return xasprintf("There are no samples of '%s' in %s.", metric, input->name);
    return NULL;
}

// One side alone may well lack what a filter leaves out, but not what is to be compared.
static void find_idle_filters(struct diff *diff)
{
    vec_for_each (note, &diff->sides[DIFF_OLD]->unmatched) {
        size_t counts[2];
        count_note(diff, *note, counts);
        if (counts[DIFF_OLD] + counts[DIFF_NEW] == diff->runs.len)
            vec_push(&diff->faults, xstrdup(*note));
    }
    bool has_samples[2] = { false, false };
    vec_for_each (run, &diff->runs)
        has_samples[run->side] |= run->selection->entries.len > 0;
    for (int side = DIFF_OLD; side <= DIFF_NEW && !diff->faults.len; side++)
        if (!has_samples[side])
            vec_push(&diff->faults,
                     xasprintf("The filters match nothing on the %s side.", side ? "new" : "old"));
}

void diff_add_notes(struct diff *diff, const struct diff_input *inputs)
{
    add_notes_of_side(diff, DIFF_OLD);
    add_notes_of_side(diff, DIFF_NEW);
    for (size_t i = 0; i < diff->runs.len; i++) {
        char *failure = find_failure(&inputs[i], diff->runs.items[i].selection->metric_name);
        if (failure) {
            add_once(&diff->both->notes, xstrdup(failure));
            add_once(&diff->faults, failure);
        }
    }
    find_idle_filters(diff);
}
