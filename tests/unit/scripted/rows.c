// The part of script.h that turns a profile into text to compare.
#include "script.h"

#include "base/text.h"
#include "query/events.h"

#include <inttypes.h>

static buffer result;

static void add_label(buffer *out, struct profile *profile, uint32_t label_set, const char *key)
{
    const struct label *label =
        profile_find_label(profile, label_set, profile_string(profile, key));
    if (label && !label->text)
        buffer_printf(out, "%" PRId64 " ", label->number - ID(0));
    else
        buffer_printf(out, "%s ", label ? profile_text(profile, label->text) : "-");
}

static void add_frames(buffer *out, const struct profile *profile, uint32_t id)
{
    if (!id)
        return;
    struct stack stack = profile->stacks.items[id];
    add_frames(out, profile, stack.parent);
    for (size_t i = profile->locations.items[stack.location].line_count; i--;) {
        uint32_t function = profile_lines(profile, stack.location)[i].function;
        const char *name = profile_text(profile, profile->functions.items[function].name);
        if (name[0] == '[' || text_starts_with(name, "at_"))
            buffer_printf(out, "%s%s", out->len && vec_last(out) != ' ' ? ";" : "",
                          name[0] == '[' ? name : name + strlen("at_"));
    }
}

struct total {
    char *row;
    int64_t value;
};

static int compare_totals(const void *left, const void *right)
{
    return strcmp(((const struct total *)left)->row, ((const struct total *)right)->row);
}

const char *script_rows(const struct script *script, const char *metric, const char *keys)
{
    struct profile *profile = script->file;
    int column = profile_find_metric(profile, metric);
    AUTO_VEC VEC(struct total) totals = { 0 };
    for (uint32_t id = 0; column >= 0 && id < profile->samples.len; id++) {
        buffer row = { 0 };
        AUTO_FREE char *list = xstrdup(keys);
        for (char *rest = list, *key; *keys && (key = strsep(&rest, ","));)
            add_label(&row, profile, profile->samples.items[id].label_set, key);
        add_frames(&row, profile, profile->samples.items[id].stack);
        vec_push(&totals, (struct total){ buffer_text(&row), profile_values(profile, id)[column] });
    }
    vec_sort(&totals, compare_totals);
    bool is_count = text_equal(metric, METRIC_SAMPLES) || profile_is_event(script->file, metric);
    double unit = is_count ? 1 : (double)NS_PER_MS;
    result.len = 0;
    vec_for_each (total, &totals) {
        if (total != &vec_last(&totals) && !compare_totals(total, total + 1))
            total[1].value += total->value;
        else if (total->value)
            buffer_printf(&result, "%s %g\n", total->row, (double)total->value / unit);
        free(total->row);
    }
    return buffer_text(&result);
}

const char *script_processes(const struct script *script)
{
    struct profile *profile = script->file;
    result.len = 0;
    vec_for_each (process, &profile->attached.processes) {
        add_label(&result, profile, process->label_set, LABEL_PID);
        add_label(&result, profile, process->label_set, LABEL_PROCESS);
        buffer_printf(&result, "%s ", profile_text(profile, process->command));
        add_label(&result, profile, process->label_set, LABEL_RANK);
        buffer_printf(&result, "%" PRId64 "-%" PRId64 "\n", process->start_ns / NS_PER_MS,
                      process->end_ns / NS_PER_MS);
    }
    return buffer_text(&result);
}

const char *script_findings(const struct script *script)
{
    result.len = 0;
    vec_for_each (finding, &script->file->attached.findings)
        buffer_printf(&result, "%s %" PRId64 "\n", profile_text(script->file, finding->code),
                      finding->amounts[0]);
    return buffer_text(&result);
}
