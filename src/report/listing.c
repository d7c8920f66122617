#include "report/listing.h"

#include "base/text.h"
#include "query/rows.h"
#include "report/listing_parts.h"
#include "runtimes/runtimes.h"
#include "symbols/source/sources.h"

enum {
    CONTEXT_LINES = 5
};

// Numbers pairs from 1 up, in the order in which they first appear.
static uint32_t number_pair(struct u64_map *numbers, uint32_t a, uint32_t b)
{
    uint64_t *number = u64_map_slot(numbers, (uint64_t)a << 32 | b);
    *number = *number ? *number : numbers->count;
    return (uint32_t)*number;
}

static bool is_requested(const struct listing_request *request, const struct frame *frame,
                         bool recorded)
{
    const struct frame *wanted = request->frame;
    if (frame->origin == ORIGIN_SYNTHETIC)
        return false;
    if (!wanted)
        return frame_name_matches(frame, request->pattern);
    if (request->whole_file)
        return text_equal(frame->file, wanted->file);
    return text_equal(frame->name, wanted->name) &&
           (!recorded || text_equal(frame->file, wanted->file)) &&
           (frame->origin != ORIGIN_MANAGED ||
            (text_equal(frame->file, wanted->file) && frame->start_line == wanted->start_line));
}

// Gives the frames of each requested function a number from 1 up, and returns how many there are.
static size_t number_functions(const struct selection *selection,
                               const struct listing_request *request, uint32_t *function_of_frame)
{
    CLEANUP(strtab_deinit) struct strtab texts;
    strtab_init(&texts);
    bool recorded = profile_fact(selection->profile, FACT_ENGINE);
    CLEANUP(u64_map_deinit) struct u64_map names = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map methods = { 0 };
    for (size_t id = 1; id < selection->frames.len; id++) {
        const struct frame *frame = &selection->frames.items[id];
        if (!is_requested(request, frame, recorded))
            continue;
        uint32_t name = strtab_add(&texts, frame->name);
        name = number_pair(&names, name, strtab_add(&texts, frame->file));
        uint32_t start = frame->origin == ORIGIN_MANAGED ? frame->start_line : 0;
        function_of_frame[id] =
            request->whole_file ? number_pair(&methods, 0, 0) : number_pair(&methods, name, start);
    }
    return methods.count;
}

// Lists the functions that have a cost, and renumbers the frames by their place there plus one.
static void choose_functions(struct listing *listing, const struct listing_request *request,
                             uint32_t *function_of_frame)
{
    const struct selection *selection = listing->selection;
    size_t count = number_functions(selection, request, function_of_frame) + 1;
    AUTO_FREE struct row *costs = rows_by_key(selection, function_of_frame, count);
    for (size_t id = selection->frames.len; --id;)
        costs[function_of_frame[id]].frame = (uint32_t)id;
    AUTO_VEC row_vec rows = { 0 };
    for (size_t i = 1; i < count; i++)
        if (costs[i].cum || costs[i].flat)
            vec_push(&rows, costs[i]);
    rows_sort(&rows, selection, true);
    listing->matched = rows.len;
    rows_trim(&rows, selection, 0, (int64_t)MIN(request->limit, rows.len));
    AUTO_FREE uint32_t *place = xcalloc(count, sizeof *place);
    vec_for_each (row, &rows) {
        struct frame frame = selection->frames.items[row->frame];
        frame.address = 0;
        frame.line = frame.start_line = request->whole_file ? 0 : frame.start_line;
        vec_push(&listing->functions,
                 (struct listed_function){ .frame = frame, .flat = row->flat, .cum = row->cum });
        place[function_of_frame[row->frame]] = (uint32_t)listing->functions.len;
    }
    for (size_t id = 0; id < selection->frames.len; id++)
        function_of_frame[id] = place[function_of_frame[id]];
}

// `of_ratios` is the selection's query, or NULL for no ratios.
static void add_line_costs(struct listing *listing, const uint32_t *function_of_frame,
                           const struct query *of_ratios)
{
    const struct selection *selection = listing->selection;
    AUTO_FREE uint32_t *line_of_frame = xcalloc(selection->frames.len, sizeof *line_of_frame);
    CLEANUP(u64_map_deinit) struct u64_map lines = { 0 };
    for (size_t id = 1; id < selection->frames.len; id++)
        if (function_of_frame[id])
            line_of_frame[id] =
                number_pair(&lines, function_of_frame[id], selection->frames.items[id].line);
    AUTO_FREE struct row *costs = rows_by_key(selection, line_of_frame, lines.count + 1);
    AUTO_FREE struct causes *causes =
        causes_by_key(selection, line_of_frame, lines.count + 1, true);
    if (of_ratios) {
        listing->line_ratios =
            ratios_by_key(selection, of_ratios, line_of_frame, lines.count + 1, true);
        listing->function_ratios = ratios_by_key(selection, of_ratios, function_of_frame,
                                                 listing->functions.len + 1, true);
    }
    uint64_t key, number;
    for (size_t position = 0; u64_map_next(&lines, &position, &key, &number);) {
        struct listed_line line = { .flat = costs[number].flat,
                                    .cum = costs[number].cum,
                                    .number = (uint32_t)key,
                                    .key = (uint32_t)number };
        if (causes)
            line.causes = causes[number];
        if (line.cum || line.flat)
            vec_push(&listing->functions.items[(key >> 32) - 1].lines, line);
    }
}

static void add_function_causes(struct listing *listing, const uint32_t *function_of_frame)
{
    size_t count = listing->functions.len;
    AUTO_FREE struct causes *causes =
        causes_by_key(listing->selection, function_of_frame, count + 1, true);
    for (size_t i = 0; causes && i < count; i++)
        listing->functions.items[i].causes = causes[i + 1];
}

static int compare_lines(const void *left, const void *right)
{
    const struct listed_line *a = left, *b = right;
    return COMPARE(a->number, b->number);
}

const char *listing_source_line(struct listing *listing, const struct source_file *file,
                                uint32_t number)
{
    struct bytes line = source_file_line(file, number);
    return line.data ? arena_text(&listing->arena, (const char *)line.data, line.size) : NULL;
}

static size_t indentation(struct bytes line)
{
    size_t length = 0;
    while (length < line.size && (line.data[length] == ' ' || line.data[length] == '\t'))
        length++;
    return length;
}

// Debug information does not say where a function ends, so go by the source's layout.
static uint32_t find_last_line(const struct source_file *file, uint32_t first, uint32_t costly)
{
    size_t margin = indentation(source_file_line(file, first));
    uint32_t last = costly;
    for (uint32_t number = costly + 1; number - costly <= CONTEXT_LINES; number++) {
        struct bytes line = source_file_line(file, number);
        size_t indent = indentation(line), rest = line.size - indent;
        if (rest && indent <= margin && first) {
            bool closes =
                line.data[indent] == '}' ||
                (rest >= 3 && strncasecmp((const char *)line.data + indent, "end", 3) == 0);
            return closes ? number : last;
        }
        last = rest ? number : last;
    }
    return last;
}

static void add_context(struct listed_function *function, const struct source_file *file)
{
    size_t count = function->lines.len;
    uint32_t first = function->frame.start_line, next = 1;
    AUTO_VEC u32_vec anchors = { 0 };
    vec_for_each (line, &function->lines) {
        if (first && !anchors.len && line->number > first)
            vec_push(&anchors, first);
        if (line->number && line->number <= file->line_count)
            vec_push(&anchors, line->number);
    }
    if (!anchors.len)
        return;
    uint32_t last = find_last_line(file, first, vec_last(&anchors));
    next = anchors.items[0] == first ? first : next;
    vec_for_each (anchor, &anchors) {
        next = MAX(next, *anchor > CONTEXT_LINES ? *anchor - CONTEXT_LINES : 1);
        for (; next <= MIN(*anchor + CONTEXT_LINES, last); next++) {
            struct listed_line line = { .number = next };
            if (source_file_line(file, next).data &&
                !bsearch(&line, function->lines.items, count, sizeof line, compare_lines))
                vec_push(&function->lines, line);
        }
    }
    vec_sort(&function->lines, compare_lines);
}

static void add_source(struct listing *listing, struct listed_function *function,
                       struct source_finder *sources)
{
    vec_sort(&function->lines, compare_lines);
    const char *path = function->frame.file;
    const struct source_file *file = *path && sources ? source_finder_find(sources, path) : NULL;
    if (file)
        add_context(function, file);
    bool found = false;
    vec_for_each (line, &function->lines) {
        line->text = listing_source_line(listing, file, line->number);
        found = found || line->text;
    }
    const struct profile *profile = listing->selection->profile;
    bool was_built = function->frame.origin != ORIGIN_MANAGED && profile->mappings.len > 1;
    if (!found)
        function->no_source =
            *path       ? "Its source was not found; --source-path names folders to look in."
            : was_built ? "The profile has no source lines for it; build with -g to get them."
                        : "The profile has no source lines for it.";
    else if (file && file->may_have_changed && !runtimes_is_library_file(path))
        function->doubt = "This file was changed after the recording began, and the profile has no "
                          "copy of it, so costs may be on the wrong lines.";
}

static void add_code(struct listing *listing, const struct listing_request *request,
                     const uint32_t *function_of_frame)
{
    CLEANUP(string_vec_free)
    string_vec folders = disassembler_folders(request->binary, request->symbol_path);
    struct disassembler *disassembler = disassembler_create(
        listing->selection->profile, (const char *const *)folders.items, folders.len);
    disassembler_set_refine(disassembler, runtimes_refine_function);
    if (request->with_instructions)
        listing_add_instructions(listing, request, disassembler, function_of_frame);
    if (request->with_loops)
        listing_add_loops(listing, disassembler, function_of_frame);
    disassembler_destroy(disassembler);
}

static struct query exact_query(const struct query *query)
{
    struct query exact = *query;
    exact.granularity = GRANULARITY_EXACT;
    exact.root_labels.len = exact.leaf_labels.len = 0;
    exact.type_frames = false;
    return exact;
}

struct selection *listing_select(const struct profile *profile, const struct query *query,
                                 struct error *error)
{
    struct query exact = exact_query(query);
    return selection_create(profile, &exact, error);
}

struct listing *listing_create(const struct profile *profile, const struct query *query,
                               const struct listing_request *request, struct error *error)
{
    struct query exact = exact_query(query);
    struct selection *selection = request->selection;
    if (!selection)
        selection = request->frame
                        ? selection_create(profile, &exact, error)
                        : selection_create_showing(profile, &exact, request->pattern, error);
    if (!selection)
        return NULL;
    struct listing *listing = xcalloc(1, sizeof *listing);
    listing->selection = selection;
    listing->owns_selection = !request->selection;
    uint32_t *function_of_frame = listing->function_of_frame =
        xcalloc(selection->frames.len, sizeof(uint32_t));
    choose_functions(listing, request, function_of_frame);
    add_line_costs(listing, function_of_frame, request->with_ratios ? &exact : NULL);
    add_function_causes(listing, function_of_frame);
    vec_for_each (function, &listing->functions)
        add_source(listing, function, request->sources);
    add_code(listing, request, function_of_frame);
    if (pattern_check(request->pattern, error))
        return listing;
    listing_destroy(listing);
    return NULL;
}

void listing_destroy(struct listing *listing)
{
    if (!listing)
        return;
    ratios_deinit(&listing->function_ratios);
    ratios_deinit(&listing->line_ratios);
    vec_for_each (function, &listing->functions) {
        vec_free(&function->lines);
        vec_free(&function->loops);
        vec_free(&function->instructions);
    }
    vec_free(&listing->functions);
    free(listing->function_of_frame);
    arena_deinit(&listing->arena);
    if (listing->owns_selection)
        selection_destroy(listing->selection);
    free(listing);
}

void listing_destroy_pointee(struct listing **listing)
{
    listing_destroy(*listing);
}
