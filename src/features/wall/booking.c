// Gets off-CPU time into the profile. The tracker's thread posts each amount; the builder's keeps
// the stack and category of each thread's last wait, so a long wait is unwound and named only once.
#include "features/cpu/cpu.h"
#include "features/wall/internal.h"
#include "features/wall/wait_kinds.h"
#include "record/builder.h"
#include "record/post.h"
#include "runtimes/runtimes.h"

struct entry {
    struct stretch stretch;
    const char *category; // NULL for the wait's own
    const char *frame;    // in place of a stack, or NULL
    enum wait_kind kind;
};

static void post_entry(const struct waiter *waiter,
                       void (*apply)(struct builder *builder, const struct note *note),
                       const struct trace *trace, struct entry entry)
{
    struct note note = { .apply = apply,
                         .context = waiter->wall,
                         .owner = thread_owner(waiter->thread) };
    if (!trace && !entry.frame) {
        note.owner.region = waiter->region;
        note.owner.labels = waiter->labels;
    }
    post_note(waiter->tracker, note, trace, &entry, sizeof entry);
}

static void apply_wait(struct builder *builder, const struct note *note)
{
    struct wall *wall = note->context;
    enum wait_kind kind = ((const struct entry *)note_payload(note))->kind;
    uint64_t stack = kind == WAIT_IN_KERNEL_WORKER ? builder_stack_with(builder, 0, FRAME_KERNEL)
                                                   : builder_stack(builder, note);
    bool may_be_idle = wait_may_be_idle(kind, note->owner.pid, note->owner.tid);
    uint64_t *known = u64_map_slot(&wall->known_waits, stack << 8 | kind << 1 | may_be_idle);
    if (!*known) {
        struct wait_cause cause = runtimes_wait_cause(builder->profile, (uint32_t)stack,
                                                      wait_kind_category(kind), may_be_idle);
        vec_push(&wall->waits, (struct named_wait){ (uint32_t)stack, cause });
        *known = wall->waits.len;
    }
    *u64_map_slot(&wall->last_waits, note->owner.tid) = *known;
}

void waiter_set_wait(const struct waiter *waiter, const struct trace *trace, enum wait_kind kind)
{
    post_entry(waiter, apply_wait, trace, (struct entry){ .kind = kind });
}

static void apply_forget(struct builder *builder, const struct note *note)
{
    (void)builder;
    u64_map_remove(&((struct wall *)note->context)->last_waits, note->owner.tid);
}

void waiter_forget(const struct waiter *waiter)
{
    post_entry(waiter, apply_forget, NULL, (struct entry){ 0 });
}

static void apply_booking(struct builder *builder, const struct note *note)
{
    struct wall *wall = note->context;
    const struct entry *entry = note_payload(note);
    uint64_t known = *u64_map_slot(&wall->last_waits, note->owner.tid);
    struct named_wait wait = known ? wall->waits.items[known - 1] : (struct named_wait){ 0 };
    uint32_t stack = note->depth    ? builder_stack(builder, note)
                     : entry->frame ? builder_stack_with(builder, 0, entry->frame)
                                    : wait.stack;
    // An idle thread's way back to a CPU is no wait of the program's either.
    bool stays_idle = !note->depth && !entry->frame && wait.cause.category &&
                      strcmp(wait.cause.category, CATEGORY_IDLE) == 0;
    if (entry->category && !stays_idle)
        wait.cause = (struct wait_cause){ .category = entry->category };
    struct owner owner = note->owner;
    owner.labels.detail = wait.cause.detail ?: owner.labels.detail;
    categorizer_label(builder->categorizer, stack, &owner.labels);
    str_id category = profile_string(builder->profile, wait.cause.category);
    uint32_t sample =
        profile_sample(builder->profile, stack, builder_labels(builder, &owner, category));
    struct stretch stretch = entry->stretch;
    int64_t duration_ns = MAX(stretch.end_ns - stretch.start_ns, stretch.amount_ns);
    builder_add_wall(builder, cpu_wall_metric(wall->cpu),
                     (struct wall_time){ &owner, sample, stretch.amount_ns,
                                         builder_time(builder, stretch.end_ns - duration_ns),
                                         duration_ns });
}

static void book(const struct waiter *waiter, const struct trace *trace, struct entry entry)
{
    if (entry.stretch.amount_ns > 0)
        post_entry(waiter, apply_booking, trace, entry);
}

void book_wait(const struct waiter *waiter, struct stretch stretch)
{
    book(waiter, NULL, (struct entry){ .stretch = stretch });
}

void book_wakeup(const struct waiter *waiter, struct stretch stretch)
{
    book(waiter, NULL, (struct entry){ .stretch = stretch, .category = CATEGORY_WAIT_CPU });
}

void book_queued(const struct waiter *waiter, struct stretch stretch, const struct trace *trace)
{
    book(waiter, trace,
         (struct entry){ .stretch = stretch,
                         .category = CATEGORY_WAIT_CPU,
                         .frame = trace ? NULL : FRAME_UNSAMPLED });
}

void book_stackless(const struct waiter *waiter, struct stretch stretch, const char *frame,
                    enum wait_kind kind)
{
    book(
        waiter, NULL,
        (struct entry){ .stretch = stretch, .category = wait_kind_category(kind), .frame = frame });
}
