#include "features/regions/ledger.h"

#include "record/builder.h"
#include "record/post.h"

void region_ledger_deinit(struct region_ledger *ledger)
{
    uint64_t text, name;
    for (size_t at = 0; u64_map_next(&ledger->names, &at, &text, &name);)
        free((void *)(uintptr_t)name);
    u64_map_deinit(&ledger->names);
    vec_free(&ledger->unposted);
}

struct region_name *region_ledger_name(struct region_ledger *ledger, const char *text)
{
    struct region_name name = { .text = tracker_intern(ledger->tracker, text) };
    uint64_t *slot = u64_map_slot(&ledger->names, (uintptr_t)name.text);
    if (!*slot)
        *slot = (uintptr_t)xmemdup(&name, sizeof name);
    return (struct region_name *)(uintptr_t)*slot;
}

void region_ledger_flip(struct region_ledger *ledger, int64_t time_ns)
{
    ledger->paused_ns = region_ledger_paused_before(ledger, time_ns);
    ledger->flipped_ns = time_ns;
}

void region_ledger_close(struct region_ledger *ledger, const struct open_region *region,
                         enum marker_kind kind, const struct owner *owner, int64_t end_ns)
{
    struct region_name *name = region->name;
    end_ns = MAX(end_ns, region->start_ns);
    int64_t recorded_ns = end_ns - region->start_ns -
                          (region_ledger_paused_before(ledger, end_ns) - region->paused_before_ns);
    if (recorded_ns <= 0 && ledger->tracker->paused)
        return;
    if (!name->count++)
        vec_push(&ledger->unposted, name);
    name->total_ns = value_sum(name->total_ns, MAX(recorded_ns, 0));
    if (thinning_admits(&ledger->markers, &name->markers, region->start_ns, end_ns))
        annotations_post_marker(
            ledger->tracker, *owner,
            (struct timed_marker){ name->text, kind, region->start_ns, end_ns });
}

void region_ledger_mark(struct region_ledger *ledger, struct region_name *name,
                        const struct owner *owner, int64_t time_ns)
{
    if (thinning_admits(&ledger->markers, &name->markers, time_ns, time_ns))
        annotations_post_marker(
            ledger->tracker, *owner,
            (struct timed_marker){ name->text, MARKER_INSTANT, time_ns, time_ns });
}

static void apply_total(struct builder *builder, const struct note *note)
{
    const struct region_name *name = note_payload(note);
    profile_add_region_total(builder->profile,
                             (struct region_total){ profile_string(builder->profile, name->text),
                                                    name->count, name->total_ns });
}

void region_ledger_post_totals(struct region_ledger *ledger)
{
    vec_for_each (name, &ledger->unposted) {
        post_note(ledger->tracker, (struct note){ .apply = apply_total }, NULL, *name,
                  sizeof **name);
        (*name)->count = (*name)->total_ns = 0;
    }
    ledger->unposted.len = 0;
}

static const struct finding_kind extra_ends = {
    "region-without-begin", SEVERITY_WARNING,
    "Regions are unbalanced: {0} {0|end|ends} had no begin, the first in thread \"{subject}\". An "
    "extra end closes an outer region early, so check that each end follows its begin, on the same "
    "thread."
};
static const struct finding_kind missing_ends = {
    "region-without-end", SEVERITY_WARNING,
    "Regions are unbalanced: {0} {0|begin|begins} had no end, the first of \"{subject}\". Such a "
    "region lasts until its thread or process exits; end it on every path."
};
static const struct finding_kind lost_calls = {
    "region-calls-lost", SEVERITY_WARNING,
    "{0} region {0|call|calls} could not be recorded, so labels and totals are incomplete. That "
    "happens while the recorder is stopped, or when the program is out of file descriptors or has "
    "ulimit -f under 9 MB."
};
static const struct finding_kind too_many_open = {
    "regions-left-out", SEVERITY_WARNING,
    "{0} {0|region was|regions were} left out because too many were open at once, the first being "
    "\"{subject}\". Check that each begin has an end."
};
static const struct finding_kind too_many_names = {
    "region-names-left-out", SEVERITY_WARNING,
    "A process used too many distinct names, and the later ones show as [other]. Leave numbers "
    "that keep changing out of the names."
};

static void report(struct profile *profile, const struct finding_kind *kind,
                   struct region_fault fault)
{
    if (fault.count)
        profile_add_finding(
            profile,
            (struct finding){ .kind = kind, .subject = fault.example, .amounts = { fault.count } });
}

static void report_losses(const struct region_losses *losses, struct profile *profile)
{
    report(profile, &lost_calls, (struct region_fault){ .count = losses->calls });
    report(profile, &too_many_open, losses->too_many);
    if (losses->out_of_names)
        profile_add_finding(profile, (struct finding){ .kind = &too_many_names });
}

static void apply_losses(struct builder *builder, const struct note *note)
{
    report_losses(note_payload(note), builder->profile);
}

void region_ledger_post_losses(struct region_ledger *ledger)
{
    const struct region_losses *losses = &ledger->losses;
    if (losses->calls || losses->too_many.count || losses->out_of_names)
        post_note(ledger->tracker, (struct note){ .apply = apply_losses }, NULL, losses,
                  sizeof *losses);
}

void region_ledger_add_findings(const struct region_ledger *ledger, struct profile *profile)
{
    // A lost call leaves its partner unbalanced, through no fault of the program's.
    if (!ledger->losses.calls) {
        report(profile, &extra_ends, ledger->unbalanced);
        report(profile, &missing_ends, ledger->unended);
    }
    report_losses(&ledger->losses, profile);
    annotations_report_thinning(&ledger->markers, profile, "regions and marks");
    annotations_report_thinning(&ledger->points, profile, "counter values");
}
