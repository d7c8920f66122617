#include "query/matching.h"

#include "base/text.h"
#include "query/renames.h"

#include <ctype.h>

// What two frames must have in common, besides their name and address.
enum condition {
    SAME_FILE = 1,
    SAME_OFFSET = 2,
    SAME_START = 4,
    SAME_FOLDER = 8,
    SAME_TEXT = 16, // which must be known
    ANY_COUNTS = 32 // not a condition: frames that cannot be paired off share a row
};

// Each round pairs, in the order of their lines, frames that the earlier ones left. The text of a
// line goes before its number, since one method may move to where another was.
static const unsigned rounds[] = {
    SAME_TEXT | SAME_FILE | SAME_OFFSET | SAME_START | SAME_FOLDER,
    SAME_TEXT | SAME_FILE | SAME_OFFSET,
    SAME_TEXT | SAME_FILE,
    SAME_FILE | SAME_OFFSET | SAME_START | SAME_FOLDER,
    SAME_FILE | SAME_OFFSET | SAME_START,
    SAME_TEXT,
    SAME_FILE | SAME_OFFSET | ANY_COUNTS,
};

struct candidate {
    const struct frame *frame;
    const char *name, *file; // without what may differ
    const char *text;        // of its line, or of a whole function's first; NULL if unknown
    int64_t offset;          // of its line, from the function's start where that is known
    uint32_t *shared;        // where its shared frame's id goes
    uint32_t side, run;
};

// A frame of a later run that is one of an earlier run of its side.
struct repeat {
    uint32_t *shared;
    const uint32_t *of_first;
};

struct matcher {
    struct selection *both;
    VEC(struct candidate) candidates;
    VEC(struct repeat) repeats;
    counter_dropper *drop_counters;
    struct renames renames;
    buffer scratch; // for the text that it edits
    unsigned conditions;
    bool recorded; // every run, by Auger
};

static size_t digits_at(const char *text)
{
    return strspn(text, "0123456789");
}

// The length of a name without a suffix that a compiler numbered.
static size_t stem_length(const char *name)
{
    const char *suffix = strstr(name, ".llvm.");
    const char *hash = strrchr(name, ':'); // Rust's "::h" and sixteen digits
    if (hash && hash[1] == 'h' && strspn(hash + 2, "0123456789abcdef") == 16 && !hash[18])
        suffix = hash;
    return suffix ? (size_t)(suffix - name) : strlen(name);
}

// The name without what differs between runs: compilers' counters, pids and folders.
static void add_stable_name(struct matcher *matcher, const struct frame *frame, buffer *out)
{
    matcher->scratch.len = 0;
    buffer_add_text(&matcher->scratch, frame->name);
    char *name = buffer_text(&matcher->scratch);
    if (matcher->drop_counters)
        matcher->drop_counters(name);
    const char *end = name + stem_length(name);
    const char *id = frame->is_label ? strstr(name, "id ") : NULL; // in "julia (pid 12)"
    end = id && digits_at(id + 3) ? id : end;
    for (const char *at = name; at < end;) {
        if (*at == '/' && (at == name || strchr(" (@", at[-1]))) {
            const char *last_slash = memrchr(at, '/', strcspn(at, " "));
            at = last_slash + 1;
            continue;
        }
        buffer_add_byte(out, (uint8_t)*at);
        at += 1 + (*at == '#' ? digits_at(at + 1) : 0);
    }
}

static const char *intern(struct matcher *matcher, buffer *text)
{
    struct strtab *texts = &matcher->both->texts;
    return strtab_text(texts, strtab_add(texts, buffer_text(text)));
}

static uint64_t line_key(str_id file, uint32_t line)
{
    return (uint64_t)file << 32 | line;
}

// The source lines that the profile holds, without their white space, by line_key.
static struct u64_map index_source(struct matcher *matcher, const struct profile *profile)
{
    struct u64_map texts = { 0 };
    buffer *text = &matcher->scratch;
    vec_for_each (excerpt, &profile->attached.sources) {
        uint32_t line = excerpt->first_line;
        text->len = 0;
        for (size_t i = 0; i <= excerpt->text.size; i++) {
            uint8_t byte = i < excerpt->text.size ? excerpt->text.data[i] : '\n';
            if (!isspace(byte))
                buffer_add_byte(text, byte);
            if (byte != '\n')
                continue;
            if (text->len)
                *u64_map_slot(&texts, line_key(excerpt->file, line)) =
                    (uintptr_t)intern(matcher, text);
            text->len = 0;
            line++;
        }
    }
    return texts;
}

static void add_candidates(struct matcher *matcher, const struct diff_run *run, uint32_t number)
{
    const struct selection *selection = run->selection;
    enum granularity granularity = selection->granularity;
    bool by_lines = granularity >= GRANULARITY_LINES;
    CLEANUP(u64_map_deinit) struct u64_map texts = index_source(matcher, selection->profile);
    AUTO_VEC buffer name = { 0 };
    for (uint32_t id = 1; id < selection->frames.len; id++) {
        const struct frame *frame = &selection->frames.items[id];
        const char *file = path_basename(frame->file);
        file = run->side == DIFF_OLD ? renames_apply(&matcher->renames, file) : file;
        name.len = 0;
        if (granularity == GRANULARITY_FILES && *frame->file)
            buffer_add_text(&name, file);
        else
            add_stable_name(matcher, frame, &name);
        bool by_file = granularity != GRANULARITY_FUNCTIONS || frame->origin == ORIGIN_MANAGED ||
                       matcher->recorded;
        uint64_t line = line_key(selection->profile->functions.items[frame->function].file,
                                 by_lines ? frame->line : frame->start_line);
        vec_push(
            &matcher->candidates,
            (struct candidate){
                .frame = frame,
                .name = intern(matcher, &name),
                .file = by_file ? file : "",
                .text = granularity == GRANULARITY_FILES ? NULL : u64_map_pointer(&texts, line),
                .offset = by_lines ? (int64_t)frame->line - frame->start_line : 0,
                .shared = &run->frame_ids[id],
                .side = run->side,
                .run = number,
            });
    }
}

// The file's name with its folder's.
static const char *path_tail(const char *path)
{
    const char *tail = path_basename(path);
    for (tail -= tail > path; tail > path && tail[-1] != '/';)
        tail--;
    return tail;
}

static int compare_keys(const struct candidate *a, const struct candidate *b, unsigned conditions)
{
    int order = strcmp(a->name, b->name) ?: COMPARE(a->frame->address, b->frame->address);
    if (!order && conditions & SAME_FILE)
        order = strcmp(a->file, b->file);
    if (!order && conditions & SAME_OFFSET)
        order = COMPARE(a->offset, b->offset);
    if (!order && conditions & SAME_START)
        order = COMPARE(a->frame->start_line, b->frame->start_line);
    if (!order && conditions & SAME_FOLDER)
        order = strcmp(path_tail(a->frame->file), path_tail(b->frame->file));
    if (!order && conditions & SAME_TEXT)
        order = strcmp(a->text, b->text);
    return order;
}

static int compare_candidates(const void *left, const void *right, void *matcher)
{
    const struct candidate *a = left, *b = right;
    int order = compare_keys(a, b, ((struct matcher *)matcher)->conditions);
    order = order ? order : COMPARE(a->side, b->side);
    order = order ? order : COMPARE(a->frame->start_line, b->frame->start_line);
    order = order ? order : COMPARE(a->offset, b->offset);
    order = order ? order : COMPARE(a->run, b->run);
    order = order ? order : strverscmp(a->frame->name, b->frame->name);
    order = order ? order : strcmp(a->frame->file, b->frame->file);
    return order ? order : COMPARE(a->shared, b->shared);
}

// Adds a frame that looks like the candidate.
static uint32_t add_shared(struct matcher *matcher, const struct candidate *candidate)
{
    struct frame frame = *candidate->frame;
    frame.function = frame.location = 0;
    vec_push(&matcher->both->frames, frame);
    return *candidate->shared = (uint32_t)matcher->both->frames.len - 1;
}

// Takes a group with equal keys, the old side's first. Moves to its front the candidates that are
// left for a later round, and returns how many they are.
typedef size_t group_handler(struct matcher *matcher, struct candidate *group, size_t count);

static size_t pair_off(struct matcher *matcher, struct candidate *group, size_t count)
{
    size_t old = 0;
    while (old < count && group[old].side == DIFF_OLD)
        old++;
    if (2 * old == count) {
        for (size_t i = 0; i < old; i++)
            *group[i].shared = add_shared(matcher, &group[old + i]);
        return 0;
    }
    if (!(matcher->conditions & ANY_COUNTS))
        return count;
    // Unequal counts cannot be paired, so all share one row. Apart, they would show a false change.
    bool one_sided = !old || old == count;
    uint32_t shared = add_shared(matcher, &group[count - 1]);
    for (size_t i = 0; i + 1 < count; i++)
        *group[i].shared = one_sided ? add_shared(matcher, &group[i]) : shared;
    return 0;
}

// Leaves one candidate for each frame of a side: the nth of a run is the nth of every other.
static size_t join_repeats(struct matcher *matcher, struct candidate *group, size_t count)
{
    size_t kept = 0, first_of_side = 0, nth = 0;
    struct candidate previous = group[0];
    for (size_t i = 0; i < count; i++) {
        struct candidate candidate = group[i];
        first_of_side = candidate.side == previous.side ? first_of_side : kept;
        nth = i && candidate.run == previous.run ? nth + 1 : 0;
        previous = candidate;
        if (first_of_side + nth == kept) {
            group[kept++] = candidate;
            continue;
        }
        struct candidate *first = &group[first_of_side + nth];
        first->text = first->text ?: candidate.text;
        vec_push(&matcher->repeats, (struct repeat){ candidate.shared, first->shared });
    }
    return kept;
}

// Moves the candidates whose text is unknown to the front, and returns how many they are.
static size_t set_aside_textless(struct candidate *items, size_t count)
{
    size_t aside = 0;
    for (size_t i = 0; i < count; i++) {
        struct candidate candidate = items[i];
        if (!candidate.text) {
            items[i] = items[aside];
            items[aside++] = candidate;
        }
    }
    return aside;
}

static void handle_groups(struct matcher *matcher, unsigned conditions, group_handler *handle)
{
    struct candidate *items = matcher->candidates.items;
    size_t count = matcher->candidates.len;
    size_t left = conditions & SAME_TEXT ? set_aside_textless(items, count) : 0;
    if (left == count)
        return;
    matcher->conditions = conditions;
    qsort_r(items + left, count - left, sizeof *items, compare_candidates, matcher);
    for (size_t first = left, end; first < count; first = end) {
        for (end = first + 1; end < count && !compare_keys(&items[first], &items[end], conditions);)
            end++;
        size_t kept = handle(matcher, items + first, end - first);
        memmove(items + left, items + first, kept * sizeof *items);
        left += kept;
    }
    matcher->candidates.len = left;
}

void match_frames(diff_run_vec *runs, struct selection *both, struct match_options options)
{
    struct matcher matcher = { .both = both,
                               .drop_counters = options.drop_counters,
                               .renames = renames_find(runs, options),
                               .recorded = true };
    vec_for_each (run, runs) {
        matcher.recorded = matcher.recorded && profile_fact(run->selection->profile, FACT_ENGINE);
        run->frame_ids = xcalloc(run->selection->frames.len, sizeof *run->frame_ids);
    }
    vec_push(&both->frames, runs->items[0].selection->frames.items[0]);
    for (uint32_t i = 0; i < runs->len; i++)
        add_candidates(&matcher, &runs->items[i], i);
    if (runs->len > 2)
        handle_groups(&matcher, SAME_FILE | SAME_OFFSET | SAME_START, join_repeats);
    for (size_t i = 0; i < ARRAY_LEN(rounds); i++)
        handle_groups(&matcher, rounds[i], pair_off);
    vec_for_each (repeat, &matcher.repeats)
        *repeat->shared = *repeat->of_first;
    vec_free(&matcher.candidates);
    vec_free(&matcher.repeats);
    vec_free(&matcher.scratch);
    renames_deinit(&matcher.renames);
}
