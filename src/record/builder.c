#include "record/builder.h"

#include "arch/arch.h"
#include "arch/cpu.h"
#include "base/text.h"
#include "os/system.h"
#include "profile/finding.h"
#include "record/namer.h"
#include "record/spawners.h"
#include "runtimes/runtimes.h"
#include "unwind/site.h"

enum {
    MOST_IDS = 20000
};

static const struct finding_kind ids_ran_out = {
    "too-many-ids", SEVERITY_WARNING,
    "After {0} processes and threads, new ones were told apart only by name, to bound the "
    "recorder's memory. Their samples are all there, with no pid or tid."
};

static const struct finding_kind no_unwind_tables = {
    "no-unwind-tables", SEVERITY_WARNING,
    "{0} stacks break off in {subject}, in code with neither unwind tables nor a frame pointer. "
    "Build "
    "it with -fasynchronous-unwind-tables, and give its assembly .cfi directives."
};

void builder_init(struct builder *builder)
{
    struct profile *profile = profile_create();
    *builder = (struct builder){ .profile = profile };
    builder->namer = namer_create(profile);
    builder->categorizer = categorizer_create(profile);
    AUTO_FREE char *host = system_host_name();
    builder->host = profile_string(profile, host);
    profile_set_fact(profile, FACT_HOST, host);
    profile_set_fact(profile, FACT_ARCHITECTURE, ARCH_NAME);
    AUTO_FREE char *vector_bits = xasprintf("%u", cpu_vector_bits());
    profile_set_fact(profile, FACT_VECTOR_BITS, vector_bits);
}

void builder_deinit(struct builder *builder)
{
    namer_destroy(builder->namer);
    categorizer_destroy(builder->categorizer);
    u64_map_deinit(&builder->label_sets);
    u64_map_deinit(&builder->ids);
    u64_map_deinit(&builder->broken_off);
    late_labels_deinit(&builder->late);
    vec_free(&builder->owners);
    vec_free(&builder->recent);
}

void builder_apply(struct builder *builder, struct bytes notes)
{
    for (size_t at = 0; at < notes.size;) {
        const struct note *note = (const struct note *)(notes.data + at);
        note->apply(builder, note);
        at += note_size(note);
    }
}

// A site's tag is its location. Only this thread touches it.
static uint32_t site_location(struct builder *builder, struct site *site)
{
    if (site->tag)
        return site->tag;
    site->tag = namer_location(builder->namer, site->code->owner, site->address);
    categorizer_see_site(builder->categorizer, site->tag, site);
    return site->tag;
}

static uint32_t stack_on(struct builder *builder, uint32_t base, struct site *const *sites,
                         size_t depth)
{
    if (base != builder->recent_base)
        builder->recent.len = 0;
    builder->recent_base = base;
    size_t shared = 0;
    while (shared < depth && shared < builder->recent.len &&
           builder->recent.items[shared].site == sites[depth - 1 - shared])
        shared++;
    uint32_t stack = shared ? builder->recent.items[shared - 1].stack : base;
    builder->recent.len = shared;
    for (size_t i = depth - shared; i--;) {
        stack = profile_stack(builder->profile, stack, site_location(builder, sites[i]));
        vec_push(&builder->recent, (struct recent_frame){ sites[i], stack });
    }
    return stack;
}

// The stack that ends in the spawner's FRAME_SPAWNED, which is its tag.
static uint32_t spawner_stack(struct builder *builder, const struct spawner *spawner)
{
    if (!spawner || spawner->tag)
        return spawner ? spawner->tag : 0;
    uint32_t stack = spawner_stack(builder, spawner->parent);
    if (spawner->truncated)
        stack = builder_stack_with(builder, stack, FRAME_TRUNCATED);
    stack = stack_on(builder, stack, spawner->sites, spawner->depth);
    return ((struct spawner *)spawner)->tag = builder_stack_with(builder, stack, FRAME_SPAWNED);
}

static void count_break(struct builder *builder, struct site *last, bool outruns_copy)
{
    // Tables would not help a frame whose rule is known, and that is too large for the copy.
    if (outruns_copy && last->rule.kind != RULE_NONE)
        return;
    if (last->from_tables || last->code->is_jit || !last->code->tables->code_count)
        return;
    uint32_t location = site_location(builder, last);
    ++*u64_map_slot(&builder->broken_off, builder->profile->locations.items[location].mapping);
}

static void warn_of_breaks(struct builder *builder)
{
    enum {
        NEGLIGIBLE_STACKS = 5
    };
    struct profile *profile = builder->profile;
    profile_remove_findings(profile, &no_unwind_tables);
    uint64_t mapping, count;
    for (size_t at = 0; u64_map_next(&builder->broken_off, &at, &mapping, &count);)
        if (count > NEGLIGIBLE_STACKS &&
            (int64_t)count * 100 > profile_tally(profile, TALLY_STACKS))
            profile_add_finding(
                profile, (struct finding){ .kind = &no_unwind_tables,
                                           .subject = profile_text(
                                               profile, profile->mappings.items[mapping].file),
                                           .amounts = { (int64_t)count } });
}

uint32_t builder_stack(struct builder *builder, const struct note *note)
{
    struct site *const *sites = note_sites(note);
    builder->stacks++;
    builder->spliced += note->spliced;
    uint32_t leaf = note->depth ? site_location(builder, sites[0]) : 0;
    bool lacks_symbol = note->depth && !namer_has_symbol(builder->namer, leaf);
    if (lacks_symbol)
        namer_count_unnamed(builder->namer, leaf);
    builder->unnamed += !note->depth || lacks_symbol;
    builder->truncated += note->truncated;
    if (note->truncated && note->depth)
        count_break(builder, sites[note->depth - 1], note->outruns_copy);
    builder->by_spawner[note->spawner.state]++;
    uint32_t base = spawner_stack(builder, note->spawner.stack);
    if (note->truncated)
        base = builder_stack_with(builder, base, FRAME_TRUNCATED);
    return stack_on(builder, base, sites, note->depth);
}

struct owner builder_running_owner(struct builder *builder, const struct note *note, uint32_t stack)
{
    struct profile *profile = builder->profile;
    struct owner owner = note->owner;
    categorizer_label(builder->categorizer, stack, &owner.labels);
    const char *category = profile_text(profile, categorizer_category(builder->categorizer, stack));
    if (!owner.labels.compiling && text_equal(category, CATEGORY_COMPILE))
        profile_add_tally(profile, TALLY_NO_COMPILING, 1);
    if (!owner.labels.callee && text_equal(category, CATEGORY_DISPATCH))
        profile_add_tally(profile, TALLY_NO_CALLEE, 1);
    return owner;
}

uint32_t builder_stack_with(struct builder *builder, uint32_t stack, const char *frame)
{
    return profile_stack(builder->profile, stack,
                         profile_named_location(builder->profile, frame, ORIGIN_SYNTHETIC));
}

static uint32_t make_labels(struct builder *builder, const struct owner *owner, str_id category)
{
    struct profile *profile = builder->profile;
    const struct {
        const char *key;
        int64_t number;
        str_id text;
    } wanted[] = {
        { LABEL_PID, owner->pid, 0 },
        { LABEL_TID, owner->tid, 0 },
        { LABEL_PROCESS, 0, profile_string(profile, owner->process) },
        { LABEL_THREAD, 0, profile_string(profile, owner->thread) },
        { LABEL_HOST, 0, builder->host },
        { LABEL_RANK, 0, profile_string(profile, owner->rank) },
        { LABEL_REGION, 0, profile_string(profile, owner->region) },
        { LABEL_CATEGORY, 0, category },
        { LABEL_DETAIL, 0, profile_string(profile, owner->labels.detail) },
        { LABEL_COMPILING, 0, profile_string(profile, owner->labels.compiling) },
        { LABEL_CALLEE, 0, profile_string(profile, owner->labels.callee) },
        { LABEL_PACKAGE, 0, profile_string(profile, owner->labels.package) },
        { LABEL_ESTIMATE, 0, profile_string(profile, owner->labels.estimate) },
    };
    struct label labels[ARRAY_LEN(wanted)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
        if (wanted[i].number || wanted[i].text)
            labels[count++] = (struct label){ .key = profile_string(profile, wanted[i].key),
                                              .text = wanted[i].text,
                                              .number = wanted[i].number };
    return late_labels_apply(&builder->late, profile, profile_label_set(profile, labels, count));
}

bool builder_tells_apart(struct builder *builder, uint32_t id)
{
    if (builder->ids.count < MOST_IDS)
        u64_map_slot(&builder->ids, id);
    else if (!u64_map_find(&builder->ids, id))
        builder->ids_ran_out = true;
    return u64_map_find(&builder->ids, id);
}

uint32_t builder_labels(struct builder *builder, const struct owner *owner, str_id category)
{
    _Static_assert(sizeof *owner == 8 + 4 * sizeof(char *) + sizeof owner->labels,
                   "padding in struct owner");
    uint64_t key = hash_mix(hash_bytes(owner, sizeof *owner), category) >> 1;
    uint64_t *position = u64_map_find(&builder->label_sets, key);
    const struct known_owner *known = position ? &builder->owners.items[*position - 1] : NULL;
    if (known && known->category == category && memcmp(&known->owner, owner, sizeof *owner) == 0)
        return known->label_set;
    // Otherwise a day of short threads would fill memory with a copy of each stack for each.
    struct owner general = *owner;
    general.pid = owner->pid && builder_tells_apart(builder, owner->pid) ? owner->pid : 0;
    general.tid = owner->tid && builder_tells_apart(builder, owner->tid) ? owner->tid : 0;
    if (general.pid != owner->pid || general.tid != owner->tid)
        return builder_labels(builder, &general, category);
    position = u64_map_slot(&builder->label_sets, key);
    vec_push(&builder->owners,
             (struct known_owner){ *owner, category, make_labels(builder, owner, category) });
    *position = builder->owners.len;
    return vec_last(&builder->owners).label_set;
}

static void forget_label_sets(struct builder *builder)
{
    u64_map_deinit(&builder->label_sets);
    builder->owners.len = 0;
}

void builder_add_late_label(struct builder *builder, struct late_label label)
{
    if (!builder_tells_apart(builder, label.tid ?: label.pid))
        return;
    late_labels_add(&builder->late, label);
    forget_label_sets(builder);
}

static void settle_late_labels(struct builder *builder)
{
    builder->revised_saved |= late_labels_settle(&builder->late, builder->profile,
                                                 builder->saved_samples, builder->saved_processes);
}

void builder_reuse_pid(struct builder *builder, uint32_t pid)
{
    if (!late_labels_has(&builder->late, pid))
        return;
    settle_late_labels(builder);
    late_labels_forget(&builder->late, pid);
    forget_label_sets(builder);
}

// Only a profile of a parallel program has these.
static void tally_spawners(struct builder *builder)
{
    const int64_t *counts = builder->by_spawner;
    if (!counts[SPAWNER_KNOWN] && !counts[SPAWNER_ESTIMATED] && !counts[SPAWNER_UNKNOWN])
        return;
    profile_add_tally(builder->profile, TALLY_SPAWNED,
                      counts[SPAWNER_KNOWN] + counts[SPAWNER_ESTIMATED]);
    profile_add_tally(builder->profile, TALLY_SPAWNER_ESTIMATED, counts[SPAWNER_ESTIMATED]);
    profile_add_tally(builder->profile, TALLY_SPAWNER_UNKNOWN, counts[SPAWNER_UNKNOWN]);
    memset(builder->by_spawner, 0, sizeof builder->by_spawner);
}

void builder_add_wall(struct builder *builder, uint32_t metric, struct wall_time time)
{
    profile_add_timed(builder->profile, time.sample, metric, time.amount_ns, time.start_ns,
                      time.duration_ns);
    if (builder->observe_wall)
        builder->observe_wall(builder->wall_observer, builder, &time);
}

void builder_settle(struct builder *builder)
{
    if (builder->ids_ran_out)
        profile_add_finding(builder->profile,
                            (struct finding){ .kind = &ids_ran_out, .amounts = { MOST_IDS } });
    profile_add_tally(builder->profile, TALLY_STACKS, builder->stacks);
    profile_add_tally(builder->profile, TALLY_TRUNCATED, builder->truncated);
    profile_add_tally(builder->profile, TALLY_UNNAMED, builder->unnamed);
    profile_add_tally(builder->profile, TALLY_SPLICED, builder->spliced);
    tally_spawners(builder);
    warn_of_breaks(builder);
    settle_late_labels(builder);
    builder->stacks = builder->truncated = builder->spliced = builder->unnamed = 0;
    builder->revised_saved |= namer_settle_pending(builder->namer) < builder->saved_locations;
}

void builder_mark_saved(struct builder *builder)
{
    builder->saved_samples = builder->profile->samples.len;
    builder->saved_locations = builder->profile->locations.len;
    builder->saved_processes = builder->profile->attached.processes.len;
    builder->revised_saved = false;
}
