#include "report/task_summary.h"

#include "base/text.h"
#include "os/clock.h"
#include "report/cells.h"
#include "runtimes/runtimes.h"

enum {
    MOST_ROWS = 5,
    SMALLEST_SHARE_DIVISOR = 100
};
// Less than this is what starting a program brings.
#define SMALLEST_TOTAL_NS (20 * NS_PER_MS)

// Time by the user's line and the kind of wait.
struct site {
    int64_t ns;
    struct wait_place place;
    const char *category, *detail;
};
typedef VEC(struct site) site_vec;

static const char *label_text(const struct profile *profile, uint32_t label_set, const char *key)
{
    const struct label *label =
        profile_find_label(profile, label_set, strtab_find(&profile->strings, key));
    return label ? profile_text(profile, label->text) : "";
}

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

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return (b->ns > a->ns) - (b->ns < a->ns) ?: (int)a->place.line - (int)b->place.line;
}

// Without `wanted`, it takes all samples and tells no categories apart. Returns their sum.
static int64_t find_sites(const struct profile *profile, const char *metric_name,
                          bool (*wanted)(const char *category), site_vec *sites)
{
    int metric = profile_find_metric(profile, metric_name);
    CLEANUP(u64_map_deinit) struct u64_map known = { 0 };
    int64_t total_ns = 0;
    for (uint32_t id = 0; metric >= 0 && id < profile->samples.len; id++) {
        struct sample sample = profile->samples.items[id];
        int64_t ns = profile_values(profile, id)[metric];
        struct site site = { .category = "", .detail = "" };
        if (ns && wanted) {
            site.category = label_text(profile, sample.label_set, LABEL_CATEGORY);
            site.detail = label_text(profile, sample.label_set, LABEL_DETAIL);
        }
        if (!ns || (wanted && !wanted(site.category)))
            continue;
        site.place = runtimes_wait_place(profile, sample.stack);
        uint64_t key = hash_mix_text(hash_mix_text(site.place.line, site.category), site.detail);
        key = hash_mix_text(hash_mix_text(key, site.place.file), site.place.function);
        uint64_t *place = u64_map_slot(&known, key >> 1);
        if (!*place) {
            vec_push(sites, site);
            *place = sites->len;
        }
        sites->items[*place - 1].ns += ns;
        total_ns += ns;
    }
    vec_sort(sites, compare_sites);
    return total_ns;
}

static void print_sites(const struct terminal *terminal, const struct profile *profile,
                        const char *title, const char *metric, bool (*wanted)(const char *category))
{
    AUTO_VEC site_vec sites = { 0 };
    int64_t total_ns = find_sites(profile, metric, wanted, &sites);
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
        const struct site *site = &sites.items[i];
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
