// Prints the milliseconds that a query and its view take on a loaded profile: of CPU time, then
// on the clock, for each of a few rounds.
//
//     filter_speed PROFILE top|flame|inverted [KEY VALUE]...
#include "base/text.h"
#include "load/load.h"
#include "os/clock.h"
#include "query/rows.h"
#include "query/tree.h"

#include <stdio.h>

static bool answer(const struct profile *profile, const struct query *query, const char *view,
                   struct error *error)
{
    AUTO_SELECTION struct selection *selection = selection_create(profile, query, error);
    if (!selection || !selection->entries.len)
        return selection && error_set(error, "the query selects nothing");
    if (text_equal(view, "top")) {
        free(rows_compute(selection, false).items);
        return true;
    }
    struct tree_options options = { .inverted = text_equal(view, "inverted"),
                                    .min_fraction = 1.0 / 2000 };
    struct tree tree = tree_compute(selection, &options);
    tree_deinit(&tree);
    return true;
}

int main(int argc, char **argv)
{
    struct error error = { "usage: filter_speed PROFILE VIEW [KEY VALUE]..." };
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    AUTO_PROFILE struct profile *profile =
        argc > 2 ? profile_load(argv + 1, 1, NULL, &error) : NULL;
    bool fine = profile;
    for (int i = 3; fine && i + 1 < argc; i += 2)
        fine = query_set(&query, argv[i], argv[i + 1], &error);
    for (int round = 0; fine && round < 7; round++) {
        int64_t start_ns = clock_ns(CLOCK_MONOTONIC), cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        fine = answer(profile, &query, argv[2], &error);
        printf("%.1f %.1f\n", (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns) / NS_PER_MS,
               (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / NS_PER_MS);
    }
    if (!fine)
        fprintf(stderr, "%s\n", error.message);
    return !fine;
}
