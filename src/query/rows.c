#include "query/rows.h"

struct row *rows_by_key(const struct selection *selection, const uint32_t *key_of_frame,
                        size_t key_count)
{
    struct row *rows = xcalloc(key_count, sizeof *rows);
    // Where the subtree of a key's outermost node ends: nodes before that repeat the key.
    AUTO_FREE uint32_t *open_until = xcalloc(key_count, sizeof *open_until);
    for (size_t key = 0; key < key_count; key++)
        rows[key] = (struct row){ .frame = (uint32_t)key, .inlined = true };
    for (uint32_t id = 1; id < selection->nodes.len; id++) {
        struct path_node node = selection->nodes.items[id];
        uint32_t key = key_of_frame ? key_of_frame[node.frame] : node.frame;
        struct row *row = &rows[key];
        row->flat = value_sum(row->flat, node_flat(selection, id));
        row->inlined &= node.inlined;
        if (id >= open_until[key]) {
            row->cum = value_sum(row->cum, node_cum(selection, id));
            open_until[key] = node.end;
        }
    }
    return rows;
}

int frames_compare(const struct selection *selection, uint32_t left, uint32_t right)
{
    const struct frame *a = &selection->frames.items[left], *b = &selection->frames.items[right];
    int order = COMPARE(a->address, b->address);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : strcmp(a->file, b->file);
    order = order ? order : COMPARE(a->line, b->line);
    return order ? order : COMPARE(left, right);
}

static int compare_flat(const void *left, const void *right, void *selection)
{
    const struct row *a = left, *b = right;
    int order = larger_first(a->flat, b->flat);
    return order ? order : frames_compare(selection, a->frame, b->frame);
}

static int compare_cum(const void *left, const void *right, void *selection)
{
    const struct row *a = left, *b = right;
    int order = larger_first(a->cum, b->cum);
    return order ? order : frames_compare(selection, a->frame, b->frame);
}

void rows_sort(row_vec *rows, const struct selection *selection, bool by_cum)
{
    if (rows->len)
        qsort_r(rows->items, rows->len, sizeof *rows->items, by_cum ? compare_cum : compare_flat,
                (void *)selection);
}

void rows_sort_first(row_vec *rows, const struct selection *selection, bool by_cum, size_t limit)
{
    int (*compare)(const void *, const void *, void *) = by_cum ? compare_cum : compare_flat;
    size_t count = rows->len;
    rows->len = 0;
    // After a cut, a row that comes after the last one kept is out of the race.
    bool was_cut = false;
    for (size_t i = 0; limit && i < count; i++) {
        if (!was_cut || compare(&rows->items[i], &rows->items[limit - 1], (void *)selection) < 0)
            rows->items[rows->len++] = rows->items[i];
        if (rows->len / 2 >= limit) {
            rows_sort(rows, selection, by_cum);
            rows->len = limit;
            was_cut = true;
        }
    }
    rows_sort(rows, selection, by_cum);
    rows->len = MIN(rows->len, limit);
}

row_vec rows_unsorted(const struct selection *selection)
{
    size_t count = selection->frames.len;
    row_vec rows = { .cap = count };
    rows.items = selection->totals ? xmemdup(selection->totals, count * sizeof *rows.items)
                                   : rows_by_key(selection, NULL, count);
    for (size_t i = 1; i < count; i++)
        if (rows.items[i].flat || rows.items[i].cum)
            rows.items[rows.len++] = rows.items[i];
    return rows;
}

row_vec rows_compute(const struct selection *selection, bool by_cum)
{
    row_vec rows = rows_unsorted(selection);
    rows_sort(&rows, selection, by_cum);
    return rows;
}

uint64_t selection_cutoff(const struct selection *selection, double fraction)
{
    int64_t frameless = selection->totals ? selection->totals[0].flat : node_flat(selection, 0);
    int64_t on_frames = value_difference(selection->selected, frameless);
    return fraction > 0 ? (uint64_t)((double)value_magnitude(on_frames) * fraction) : 0;
}

void rows_trim(row_vec *rows, const struct selection *selection, double fraction, int64_t limit)
{
    uint64_t cutoff = selection_cutoff(selection, fraction);
    size_t kept = 0;
    vec_for_each (row, rows)
        if (value_magnitude(row->cum) >= cutoff)
            rows->items[kept++] = *row;
    rows->len = limit > 0 ? MIN(kept, (size_t)limit) : kept;
}

struct call_counter {
    call_vec calls;
    u32_vec open_until; // by call, as for rows
    struct u64_map index;
};

// Counts the call that leads to `node`.
static void count_call(struct call_counter *counter, const struct selection *selection,
                       uint32_t caller, uint32_t id)
{
    struct path_node node = selection->nodes.items[id];
    uint32_t caller_frame = selection->nodes.items[caller].frame;
    if (!caller || caller_frame == node.frame)
        return;
    uint64_t key = (uint64_t)caller_frame << 32 | node.frame;
    uint64_t *index = u64_map_find(&counter->index, key);
    if (!index) {
        index = u64_map_slot(&counter->index, key);
        *index = counter->calls.len;
        vec_push(&counter->calls,
                 (struct call){ .caller = caller_frame, .callee = node.frame, .inlined = true });
        vec_push(&counter->open_until, 0);
    }
    if (id < counter->open_until.items[*index])
        return;
    counter->open_until.items[*index] = node.end;
    struct call *call = &counter->calls.items[*index];
    call->value = value_sum(call->value, node_cum(selection, id));
    call->inlined &= node.inlined;
    call->residual |= caller != node.parent;
}

static int compare_calls(const void *left, const void *right, void *selection)
{
    const struct call *a = left, *b = right;
    int order = larger_first(a->value, b->value);
    order = order ? order : frames_compare(selection, a->caller, b->caller);
    return order ? order : frames_compare(selection, a->callee, b->callee);
}

static call_vec finish_calls(struct call_counter *counter, const struct selection *selection)
{
    vec_free(&counter->open_until);
    u64_map_deinit(&counter->index);
    if (counter->calls.len)
        qsort_r(counter->calls.items, counter->calls.len, sizeof(struct call), compare_calls,
                (void *)selection);
    return counter->calls;
}

call_vec calls_around(const struct selection *selection, const bool *wanted)
{
    struct call_counter counter = { 0 };
    const struct path_node *nodes = selection->nodes.items;
    for (uint32_t id = 1; id < selection->nodes.len; id++)
        if (wanted[nodes[id].frame] || wanted[nodes[nodes[id].parent].frame])
            count_call(&counter, selection, nodes[id].parent, id);
    return finish_calls(&counter, selection);
}

call_vec calls_between(const struct selection *selection, const bool *kept)
{
    struct call_counter counter = { 0 };
    const struct path_node *nodes = selection->nodes.items;
    AUTO_VEC u32_vec callers = { 0 };
    vec_push(&callers, 0);
    for (uint32_t id = 1; id < selection->nodes.len; id++) {
        if (!kept[nodes[id].frame])
            continue;
        while (nodes[vec_last(&callers)].end <= id)
            callers.len--;
        count_call(&counter, selection, vec_last(&callers), id);
        vec_push(&callers, id);
    }
    return finish_calls(&counter, selection);
}
