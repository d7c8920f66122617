#include "features/regions/announced_code.h"

#include "protocol/regions.h"
#include "record/tracker.h"
#include "symbols/jit_function.h"

enum {
    DEEPEST_INLINING = 64,
    MOST_WAITING = 1 << 16
};

// The first notice with an id gives its name and file.
struct method {
    const char *name, *file;
    uint32_t parent_id;
    u64_vec starts; // of its bodies, some of which may be gone
};

// A stretch of code: a body, or a method inlined into one.
struct piece {
    uint64_t start, limit;
    uint32_t id, depth;
    const char *name, *file;
    VEC(struct jit_line_range) lines;
};
typedef VEC(struct piece) piece_vec;

struct body {
    uint64_t start, limit;
    piece_vec pieces; // itself first
    bool changed;
};

struct announced {
    struct u64_map methods;  // by id
    VEC(struct body) bodies; // sorted, and apart
    // Inlined methods come in any order, so they wait until a sample needs them.
    piece_vec waiting;
    int64_t last_notice_ns;
    bool has_news;
};

static void free_pieces(piece_vec *pieces)
{
    vec_for_each (piece, pieces)
        vec_free(&piece->lines);
    vec_free(pieces);
}

static struct body *body_at(const struct announced *state, uint64_t address)
{
    size_t count = vec_count_up_to(&state->bodies, start, address);
    struct body *body = count ? &state->bodies.items[count - 1] : NULL;
    return body && address < body->limit ? body : NULL;
}

static int compare_offsets(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->depth, b->depth);
}

// Each offset at which the chain of methods or a line may change, in order.
static u32_vec find_boundaries(const struct body *body)
{
    u32_vec offsets = { 0 };
    vec_for_each (piece, &body->pieces) {
        vec_push(&offsets, piece->start - body->start);
        vec_push(&offsets, piece->limit - body->start);
        vec_for_each (range, &piece->lines)
            vec_push(&offsets, piece->start - body->start + range->end);
    }
    vec_sort(&offsets, compare_offsets);
    return offsets;
}

static struct jit_frame frame_at(const struct piece *piece, uint64_t address)
{
    size_t ended = vec_count_up_to(&piece->lines, end, address - piece->start);
    return (struct jit_frame){ .name = piece->name,
                               .file = piece->file ?: "",
                               .line =
                                   ended < piece->lines.len ? piece->lines.items[ended].line : 0 };
}

static void publish(struct process *process, struct body *body, int64_t time_ns)
{
    vec_sort(&body->pieces, compare_pieces);
    AUTO_VEC u32_vec offsets = find_boundaries(body);
    AUTO_VEC VEC(struct jit_line) lines = { 0 };
    AUTO_VEC VEC(struct jit_frame) frames = { 0 };
    const struct piece *chain[DEEPEST_INLINING], *own = body->pieces.items;
    size_t depth = 0, next = 0;
    vec_for_each (offset, &offsets) {
        uint64_t address = body->start + *offset;
        if (address >= body->limit || (lines.len && vec_last(&lines).offset == *offset))
            continue;
        while (depth && chain[depth - 1]->limit <= address)
            depth--;
        for (; next < body->pieces.len && own[next].start <= address; next++)
            if (depth < DEEPEST_INLINING)
                chain[depth++] = &own[next];
        vec_push(&lines, (struct jit_line){ *offset, frames.len, depth });
        for (size_t i = depth; i--;)
            vec_push(&frames, frame_at(chain[i], address));
    }
    jit_space_add(process->space.jit,
                  &(struct jit_function){ .name = own->name,
                                          .file = own->file,
                                          .start = body->start,
                                          .size = body->limit - body->start,
                                          .lines = lines.items,
                                          .line_count = lines.len,
                                          .frames = frames.items,
                                          .frame_count = frames.len },
                  time_ns);
    body->changed = false;
}

static uint32_t depth_of(const struct announced *state, uint32_t id)
{
    uint32_t depth = 1;
    for (const struct method *method;
         depth < DEEPEST_INLINING && (method = u64_map_pointer(&state->methods, id)) &&
         method->parent_id;
         id = method->parent_id)
        depth++;
    return depth;
}

static void place_inlined(struct announced *state, struct process *process)
{
    AUTO_VEC VEC(struct body *) changed = { 0 };
    size_t kept = 0;
    vec_for_each (piece, &state->waiting) {
        struct body *body = body_at(state, piece->start);
        if (!body) {
            state->waiting.items[kept++] = *piece;
            continue;
        }
        piece->limit = MIN(piece->limit, body->limit);
        vec_push(&body->pieces, *piece);
        if (!body->changed)
            vec_push(&changed, body);
        body->changed = true;
    }
    state->waiting.len = kept;
    vec_for_each (body, &changed) {
        vec_for_each (piece, &(*body)->pieces)
            piece->depth = piece->depth ? depth_of(state, piece->id) : 0;
        publish(process, *body, state->last_notice_ns);
    }
    state->has_news = false;
}

static struct method *method_for(struct announced *state, struct tracker *tracker,
                                 const struct jit_notice *notice, const char *name,
                                 const char *file)
{
    uint64_t *slot = u64_map_slot(&state->methods, notice->id);
    if (!*slot)
        *slot = (uintptr_t)xcalloc(1, sizeof(struct method));
    struct method *method = (struct method *)(uintptr_t)*slot;
    // Some JITs give every method the id 0.
    if (!method->name || !notice->id) {
        method->name = tracker_intern(tracker, *name ? name : "[unnamed]");
        method->file = *file ? tracker_intern(tracker, file) : NULL;
        method->parent_id = notice->parent_id;
    }
    return method;
}

// False when the notice is malformed.
static bool read_piece(struct announced *state, struct tracker *tracker, const struct event *event,
                       struct piece *piece)
{
    const struct jit_notice *notice = (const struct jit_notice *)(event + 1);
    const struct jit_line_range *lines = (const struct jit_line_range *)(notice + 1);
    const char *last = (const char *)event + event->size - 1; // a NUL
    if (notice->line_count > (last - (const char *)lines) / sizeof *lines || !notice->size ||
        notice->size > UINT32_MAX || notice->start > UINT64_MAX - notice->size)
        return false;
    const char *name = (const char *)(lines + notice->line_count), *name_end = name + strlen(name);
    const struct method *method =
        method_for(state, tracker, notice, name, name_end < last ? name_end + 1 : last);
    *piece = (struct piece){ .start = notice->start,
                             .limit = notice->start + notice->size,
                             .id = notice->id,
                             .depth = notice->action == JIT_LOAD_INLINE,
                             .name = method->name,
                             .file = method->file };
    vec_append(&piece->lines, lines, notice->line_count);
    vec_sort(&piece->lines, compare_offsets);
    return true;
}

// Ends each body that overlaps the range. Returns where the range belongs among the rest.
static size_t remove_bodies(struct announced *state, struct process *process, uint64_t start,
                            uint64_t limit, int64_t time_ns)
{
    size_t first = vec_count_up_to(&state->bodies, limit, start), end = first;
    if (state->has_news && first < state->bodies.len && state->bodies.items[first].start < limit)
        place_inlined(state, process);
    for (; end < state->bodies.len && state->bodies.items[end].start < limit; end++) {
        jit_space_remove(process->space.jit, state->bodies.items[end].start, time_ns);
        free_pieces(&state->bodies.items[end].pieces);
    }
    if (end > first)
        vec_splice(&state->bodies, first, end - first, 0);
    return first;
}

static void load(struct announced *state, struct process *process, struct piece piece,
                 int64_t time_ns)
{
    size_t index = remove_bodies(state, process, piece.start, piece.limit, time_ns);
    vec_splice(&state->bodies, index, 0, 1);
    struct body *body = &state->bodies.items[index];
    *body = (struct body){ .start = piece.start, .limit = piece.limit };
    body->pieces = (piece_vec){ xmemdup(&piece, sizeof piece), 1, 1 };
    struct method *method = u64_map_pointer(&state->methods, piece.id);
    vec_push(&method->starts, piece.start);
    publish(process, body, time_ns);
}

static void free_method(struct method *method)
{
    vec_free(&method->starts);
    free(method);
}

static void unload(struct announced *state, struct process *process, uint32_t id, int64_t time_ns)
{
    struct method *method = u64_map_pointer(&state->methods, id);
    if (!method)
        return;
    vec_for_each (start, &method->starts) {
        const struct body *body = body_at(state, *start);
        if (body && body->pieces.items[0].id == id)
            remove_bodies(state, process, body->start, body->limit, time_ns);
    }
    u64_map_remove(&state->methods, id);
    free_method(method);
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    if (event->kind != EVENT_JIT || !thread)
        return;
    struct process *process = thread->process;
    struct announced *state = process_state(process, feature, sizeof *state);
    const struct jit_notice *notice = (const struct jit_notice *)(event + 1);
    struct body *updated = notice->action == JIT_UPDATE ? body_at(state, notice->start) : NULL;
    struct piece piece;
    if (updated)
        publish(process, updated, event->time_ns);
    else if (notice->action == JIT_UNLOAD)
        unload(state, process, notice->id, event->time_ns);
    else if (notice->action == JIT_LOAD && read_piece(state, tracker, event, &piece))
        load(state, process, piece, event->time_ns);
    else if (notice->action == JIT_LOAD_INLINE && state->waiting.len < MOST_WAITING &&
             read_piece(state, tracker, event, &piece))
        vec_push(&state->waiting, piece);
    state->last_notice_ns = event->time_ns;
    state->has_news = state->waiting.len;
    if (state->waiting.len == MOST_WAITING)
        place_inlined(state, process);
}

static void unwinding(struct feature *feature, struct tracker *tracker, struct thread *thread,
                      const struct snapshot *snapshot)
{
    (void)tracker;
    (void)snapshot;
    struct announced *state = thread->process->state[feature->slot];
    if (state && state->has_news)
        place_inlined(state, thread->process);
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    (void)tracker;
    (void)time_ns;
    struct announced *state = process->state[feature->slot];
    if (!state)
        return;
    uint64_t id, method;
    for (size_t at = 0; u64_map_next(&state->methods, &at, &id, &method);)
        free_method((struct method *)(uintptr_t)method);
    u64_map_deinit(&state->methods);
    vec_for_each (body, &state->bodies)
        free_pieces(&body->pieces);
    vec_free(&state->bodies);
    free_pieces(&state->waiting);
}

static void destroy(struct feature *feature)
{
    free(feature);
}

struct feature *announced_code_create(void)
{
    struct feature feature = { .sets_context = true,
                               .event = on_event,
                               .unwinding = unwinding,
                               .process_ended = process_ended,
                               .destroy = destroy };
    return xmemdup(&feature, sizeof feature);
}
