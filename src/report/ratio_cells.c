#include "report/ratio_cells.h"

#include <ctype.h>
#include <math.h>

static char *title_of(const struct ratio *ratio)
{
    return ratio->metric ? xasprintf("%s/ki", ratio->metric) : xstrdup("IPC");
}

static char *text_of(const struct ratio *ratio, size_t key)
{
    double value = ratio->of_key[key];
    return xasprintf("%s%.*f", ratio->is_rough ? "~" : "", value < 9.995 ? 2 : value < 99.95,
                     value);
}

void table_add_ratio_columns(struct table *table, const ratio_vec *ratios)
{
    vec_for_each (ratio, ratios) {
        AUTO_FREE char *title = title_of(ratio);
        table_add_column(table, title, COLUMN_NUMBER);
    }
}

void table_add_ratios(struct table *table, const ratio_vec *ratios, size_t key)
{
    vec_for_each (ratio, ratios) {
        AUTO_FREE char *text = isnan(ratio->of_key[key]) ? NULL : text_of(ratio, key);
        table_add(table, STYLE_PLAIN, "%s", text ?: "");
    }
}

void ratios_describe(const ratio_vec *ratios, size_t key, buffer *out)
{
    vec_for_each (ratio, ratios) {
        if (isnan(ratio->of_key[key]))
            continue;
        AUTO_FREE char *title = title_of(ratio), *text = text_of(ratio, key);
        buffer_printf(out, "%s%s %s", out->len ? ", " : "", title, text);
    }
}

void print_ratio_legend(const struct terminal *terminal, const ratio_vec *ratios, const char *basis)
{
    bool any_rough = false;
    vec_for_each (ratio, ratios)
        any_rough |= ratio->is_rough;
    if (ratios->len)
        terminal_line(terminal, STYLE_DIM, "%s%s%sRatios are of %s, and blank under %d samples.",
                      ratios->items[0].metric ? "" : "IPC is instructions per cycle. ",
                      vec_last(ratios).metric ? "/ki is per thousand instructions. " : "",
                      any_rough ? "~ marks partial counts. " : "", basis, RATIO_LEAST_SAMPLES);
}

char *columns_with_ratios(const char *columns, const ratio_vec *ratios)
{
    AUTO_VEC buffer all = { 0 };
    buffer_add_text(&all, columns);
    vec_for_each (ratio, ratios) {
        buffer_add_byte(&all, ',');
        for (const char *at = ratio->metric ?: ""; *at; at++)
            buffer_add_byte(&all, isalnum((uint8_t)*at) ? (uint8_t)tolower((uint8_t)*at) : '_');
        buffer_add_text(&all, ratio->metric ? "_per_ki" : "ipc");
    }
    return xstrdup(buffer_text(&all));
}

void records_ratios(struct records *records, const ratio_vec *ratios, size_t key)
{
    vec_for_each (ratio, ratios) {
        if (isnan(ratio->of_key[key]))
            records_absent(records);
        else
            records_real(records, ratio->of_key[key]);
    }
}
