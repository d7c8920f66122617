#include "query/matching.h"

#include "base/text.h"

// Frames of one name are paired in rounds. Each takes those still unpaired, on a weaker condition.
enum round {
    SAME_FOLDER,
    SAME_START_LINE,
    SAME_ORDER,
    ROUND_COUNT
};

struct candidate {
    const struct frame *frame;
    const char *name, *file; // without what may differ
    int64_t line;            // from the function's start where that is known
    uint32_t side, id;
};

struct matcher {
    struct selection *both;
    uint32_t *const *ids;
    VEC(struct candidate) candidates;
    counter_dropper *drop_counters;
    buffer scratch; // for the name that it edits
    enum round round;
    bool recorded; // both sides, by Auger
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

static void add_candidates(struct matcher *matcher, const struct selection *side, uint32_t number)
{
    struct strtab *texts = &matcher->both->texts;
    AUTO_VEC buffer name = { 0 };
    for (uint32_t id = 1; id < side->frames.len; id++) {
        const struct frame *frame = &side->frames.items[id];
        bool by_file = side->granularity != GRANULARITY_FUNCTIONS ||
                       frame->origin == ORIGIN_MANAGED || matcher->recorded;
        name.len = 0;
        if (side->granularity == GRANULARITY_FILES && *frame->file)
            buffer_add_text(&name, path_basename(frame->file));
        else
            add_stable_name(matcher, frame, &name);
        int64_t line = (int64_t)frame->line - frame->start_line;
        vec_push(
            &matcher->candidates,
            (struct candidate){ frame, strtab_text(texts, strtab_add(texts, buffer_text(&name))),
                                by_file ? path_basename(frame->file) : "",
                                side->granularity >= GRANULARITY_LINES ? line : 0, number, id });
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

static int compare_keys(const struct candidate *a, const struct candidate *b, enum round round)
{
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->file, b->file);
    order = order ? order : COMPARE(a->line, b->line);
    order = order ? order : COMPARE(a->frame->address, b->frame->address);
    if (order || round == SAME_ORDER)
        return order;
    order = COMPARE(a->frame->start_line, b->frame->start_line);
    if (order || round == SAME_START_LINE)
        return order;
    return strcmp(path_tail(a->frame->file), path_tail(b->frame->file));
}

static int compare_candidates(const void *left, const void *right, void *matcher)
{
    const struct candidate *a = left, *b = right;
    int order = compare_keys(a, b, ((struct matcher *)matcher)->round);
    order = order ? order : COMPARE(a->side, b->side);
    order = order ? order : COMPARE(a->frame->start_line, b->frame->start_line);
    order = order ? order : strverscmp(a->frame->name, b->frame->name);
    order = order ? order : strcmp(a->frame->file, b->frame->file);
    return order ? order : COMPARE(a->id, b->id);
}

// Adds a frame that looks like the candidate.
static uint32_t add_shared(struct matcher *matcher, const struct candidate *candidate)
{
    struct frame frame = *candidate->frame;
    frame.function = frame.location = 0;
    vec_push(&matcher->both->frames, frame);
    return matcher->ids[candidate->side][candidate->id] = (uint32_t)matcher->both->frames.len - 1;
}

// `group` has equal keys, and the old side's first. Returns false to leave it to a later round.
static bool pair_off(struct matcher *matcher, const struct candidate *group, size_t count)
{
    size_t old = 0;
    while (old < count && group[old].side == 0)
        old++;
    if (2 * old == count) {
        for (size_t i = 0; i < old; i++)
            matcher->ids[0][group[i].id] = add_shared(matcher, &group[old + i]);
        return true;
    }
    if (matcher->round != SAME_ORDER)
        return false;
    // Unequal counts cannot be paired, so all share one row. Apart, they would show a false change.
    bool one_sided = !old || old == count;
    uint32_t shared = add_shared(matcher, &group[count - 1]);
    for (size_t i = 0; i + 1 < count; i++)
        matcher->ids[group[i].side][group[i].id] =
            one_sided ? add_shared(matcher, &group[i]) : shared;
    return true;
}

static void match_one_round(struct matcher *matcher)
{
    struct candidate *items = matcher->candidates.items;
    size_t count = matcher->candidates.len, left = 0;
    qsort_r(items, count, sizeof *items, compare_candidates, matcher);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1;
             end < count && !compare_keys(&items[first], &items[end], matcher->round);)
            end++;
        if (!pair_off(matcher, items + first, end - first)) {
            memmove(items + left, items + first, (end - first) * sizeof *items);
            left += end - first;
        }
    }
    matcher->candidates.len = left;
}

void match_frames(struct selection *const sides[2], struct selection *both, uint32_t *const ids[2],
                  counter_dropper *drop_counters)
{
    struct matcher matcher = { .both = both,
                               .ids = ids,
                               .drop_counters = drop_counters,
                               .recorded = profile_fact(sides[0]->profile, FACT_ENGINE) &&
                                           profile_fact(sides[1]->profile, FACT_ENGINE) };
    vec_push(&both->frames, sides[0]->frames.items[0]);
    for (uint32_t side = 0; side < 2; side++)
        add_candidates(&matcher, sides[side], side);
    for (; matcher.round < ROUND_COUNT && matcher.candidates.len; matcher.round++)
        match_one_round(&matcher);
    vec_free(&matcher.candidates);
    vec_free(&matcher.scratch);
}
