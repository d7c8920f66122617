#include "record/post.h"

#include "record/builder.h"

struct owner process_owner(const struct process *process)
{
    return (struct owner){ .pid = process->pid, .process = process->name, .rank = process->rank };
}

struct owner thread_owner(const struct thread *thread)
{
    struct owner owner = process_owner(thread->process);
    owner.tid = thread->tid;
    owner.thread = thread->name;
    owner.region = thread->region;
    return owner;
}

void post_note(struct tracker *tracker, struct note note, const struct trace *trace,
               const void *payload, size_t payload_size)
{
    note.payload_size = (uint32_t)payload_size;
    note.depth = trace ? (uint32_t)trace->frames.len : 0;
    note.truncated = trace && trace->end != WALK_WHOLE;
    note.outruns_copy = trace && trace->end == WALK_BEYOND;
    note.spliced = trace && trace->is_spliced;
    if (trace)
        sample_labels_complete(&note.owner.labels, &trace->labels);
    note.spawner = trace ? trace->spawner : (struct spawner_link){ 0 };
    vec_reserve(&tracker->notes, tracker->notes.len + note_size(&note));
    struct note *posted = (struct note *)(tracker->notes.items + tracker->notes.len);
    tracker->notes.len += note_size(&note);
    *posted = note;
    if (payload_size)
        memcpy(posted + 1, payload, payload_size);
    struct site **sites = (struct site **)note_sites(posted);
    for (size_t i = 0; i < note.depth; i++)
        sites[i] = trace->frames.items[i].site;
}

// The subject and the detail follow the struct, each with its NUL.
static void apply_finding(struct builder *builder, const struct note *note)
{
    const struct finding *posted = note_payload(note);
    struct finding finding = *posted;
    finding.subject = (const char *)(posted + 1);
    finding.detail = finding.subject + strlen(finding.subject) + 1;
    profile_add_finding(builder->profile, finding);
}

void post_finding(struct tracker *tracker, struct finding finding)
{
    AUTO_VEC buffer payload = { 0 };
    buffer_add(&payload, &finding, sizeof finding);
    buffer_printf(&payload, "%s%c%s%c", finding.subject ?: "", 0, finding.detail ?: "", 0);
    post_note(tracker, (struct note){ .apply = apply_finding }, NULL, payload.items, payload.len);
}

static void apply_tally(struct builder *builder, const struct note *note)
{
    profile_add_tally(builder->profile, note->context, *(const int64_t *)note_payload(note));
}

void post_tally(struct tracker *tracker, const char *key, int64_t count)
{
    post_note(tracker, (struct note){ .apply = apply_tally, .context = (void *)key }, NULL, &count,
              sizeof count);
}

struct posted_label {
    const char *key, *before, *text;
};

static void apply_late_label(struct builder *builder, const struct note *note)
{
    const struct posted_label *posted = note_payload(note);
    struct profile *profile = builder->profile;
    builder_add_late_label(builder, (struct late_label){ note->owner.pid, note->owner.tid,
                                                         profile_string(profile, posted->key),
                                                         profile_string(profile, posted->before),
                                                         profile_string(profile, posted->text) });
}

void post_late_label(struct tracker *tracker, uint32_t pid, uint32_t tid, const char *key,
                     const char *before, const char *text)
{
    struct posted_label posted = { key, before, tracker_intern(tracker, text) };
    post_note(tracker,
              (struct note){ .apply = apply_late_label, .owner = { .pid = pid, .tid = tid } }, NULL,
              &posted, sizeof posted);
}
