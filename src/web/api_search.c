// What a search finds, which is the same for every view.
#include "query/groups.h"
#include "query/subset.h"
#include "web/api.h"

uint32_t api_best_match(const struct question *question)
{
    if (!*question->search.text)
        return 0;
    const struct row *best = NULL;
    vec_for_each (row, view_rows(question->view))
        if (question->search.matches[row->frame] &&
            (!best || larger_first(row->cum, best->cum) < 0))
            best = row;
    return best ? best->frame : 0;
}

int64_t api_matched_value(const struct question *question, enum diff_side side)
{
    if (!*question->search.text)
        return 0;
    AUTO_SUBSET struct selection matched =
        selection_with_frames(question->view->selection, question->search.matches);
    if (!question->view->diff)
        return matched.selected;
    AUTO_FREE int64_t *sides = category_totals(&matched);
    return sides[side];
}

json_t *api_search(const struct question *question, struct error *error __attribute__((unused)))
{
    size_t count = 0;
    vec_for_each (row, view_rows(question->view))
        count += question->search.matches[row->frame];
    json_t *answer =
        json_pack("{sI sb}", "count", json_int(count), "is_regex", question->search.is_regex);
    api_set_sides(answer, question->view, "matched",
                  question->view->diff ? api_matched_value(question, DIFF_OLD) : 0,
                  api_matched_value(question, DIFF_NEW));
    return answer;
}
