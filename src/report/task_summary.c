#include "report/task_summary.h"

#include "base/text.h"
#include "os/clock.h"
#include "report/cells.h"
#include "report/wait_sites.h"

enum {
    MOST_ROWS = 5,
    SMALLEST_SHARE_DIVISOR = 100
};
// Less than this is what starting a program brings.
#define SMALLEST_TOTAL_NS (20 * NS_PER_MS)

// Such a wait is the effect of another task's being slow, and never the cause.
static bool is_for_other_task(const char *category)
{
    return text_equal(category, CATEGORY_WAIT_CHANNEL) || text_equal(category, CATEGORY_WAIT_TASK);
}

static bool is_for_something_else(const char *category)
{
    return text_starts_with(category, CATEGORY_WAIT_PREFIX) && !is_for_other_task(category) &&
           !text_equal(category, CATEGORY_WAIT_CPU);
}

static void print_sites(const struct terminal *terminal, const struct profile *profile,
                        const char *title, const char *metric, bool (*wanted)(const char *category))
{
    int index = profile_find_metric(profile, metric);
    if (index < 0)
        return;
    AUTO_FREE int64_t *ns_of_sample = xcalloc(profile->samples.len, sizeof *ns_of_sample);
    for (uint32_t id = 0; id < profile->samples.len; id++)
        ns_of_sample[id] = profile_values(profile, id)[index];
    AUTO_VEC wait_site_vec sites = { 0 };
    int64_t total_ns = wait_sites_find(profile, ns_of_sample, wanted, &sites);
    if (total_ns < SMALLEST_TOTAL_NS)
        return;
    struct scale scale = scale_for(UNIT_NANOSECONDS, total_ns);
    scale.in_seconds = true;
    fputc('\n', terminal->out);
    terminal_line(terminal, STYLE_BOLD, "%s: %s", title, scale_format(&scale, total_ns).text);
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, "");
    table_add_column(&table, "", COLUMN_NAME);
    table_add_column(&table, "", COLUMN_NAME);
    for (size_t i = 0; i < MIN(sites.len, MOST_ROWS); i++) {
        const struct wait_site *site = &sites.items[i];
        if (i && site->ns < total_ns / SMALLEST_SHARE_DIVISOR)
            break;
        AUTO_VEC buffer place = { 0 };
        wait_place_add_text(&place, site->place);
        table_add_amount(&table, &scale, site->ns);
        table_add(&table, STYLE_MANAGED, "%s", buffer_text(&place));
        table_add(&table, STYLE_DIM, *site->detail ? "%s (%s)" : "%s%s", site->category,
                  site->detail);
    }
    table_print(&table, terminal);
}

void summary_print_tasks(const struct terminal *terminal, const struct profile *profile)
{
    print_sites(terminal, profile, "Tasks waiting", METRIC_TASK_WALL, is_for_something_else);
    print_sites(terminal, profile, "Tasks held up by other tasks", METRIC_TASK_WALL,
                is_for_other_task);
    print_sites(terminal, profile, "Collections held up by code with no safepoint", METRIC_GC_STALL,
                NULL);
}
