// A profile's whole content as sorted lines of text that hold no ids, so that tests can compare it.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#include <inttypes.h>

#define TEXT(id) profile_text(profile, id)

static inline int dump_compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// Frees the parts.
static inline void dump_sorted(string_vec *parts, buffer *out)
{
    vec_sort(parts, dump_compare);
    vec_for_each (part, parts)
        buffer_add_text(out, *part);
    string_vec_free(parts);
}

static inline void dump_labels(const struct profile *profile, uint32_t label_set, buffer *out)
{
    string_vec parts = { 0 };
    struct label_set set = profile->label_sets.items[label_set];
    for (const struct label *label = profile->labels.items + set.first; parts.len < set.count;
         label++)
        vec_push(&parts, label->text ? xasprintf(" %s=%s", TEXT(label->key), TEXT(label->text))
                                     : xasprintf(" %s=%" PRId64 "%s", TEXT(label->key),
                                                 label->number, TEXT(label->unit)));
    dump_sorted(&parts, out);
}

static inline void dump_location(const struct profile *profile, uint32_t id, buffer *out)
{
    const struct location *location = &profile->locations.items[id];
    buffer_printf(out, " [%s@%" PRIx64 "%s", TEXT(profile->mappings.items[location->mapping].file),
                  location->address, location->is_folded ? " folded" : "");
    for (uint32_t i = 0; i < location->line_count; i++) {
        struct line line = profile_lines(profile, id)[i];
        struct function function = profile->functions.items[line.function];
        buffer_printf(out, " %s(%s,%s:%u,%u):%u:%u", TEXT(function.name),
                      TEXT(function.system_name), TEXT(function.file), function.start_line,
                      function.origin, line.line, line.column);
    }
    buffer_add_text(out, "]");
}

static inline void dump_samples(const struct profile *profile, string_vec *lines)
{
    for (uint32_t id = 0; id < profile->samples.len; id++) {
        AUTO_VEC buffer line = { 0 };
        struct sample sample = profile->samples.items[id];
        bool any = false;
        buffer_add_text(&line, "sample");
        for (size_t i = 0; i < profile->metrics.len; i++) {
            buffer_printf(&line, " %" PRId64, profile_values(profile, id)[i]);
            any |= profile_values(profile, id)[i] != 0;
        }
        dump_labels(profile, sample.label_set, &line);
        for (uint32_t stack = sample.stack; stack; stack = profile->stacks.items[stack].parent)
            dump_location(profile, profile->stacks.items[stack].location, &line);
        string_vec ticks = { 0 };
        vec_for_each (tick, &profile->timeline.ticks)
            if (tick->sample == id)
                vec_push(&ticks, xasprintf(" {%u+%u %u:%" PRId64 "}", tick->slot, tick->slots,
                                           tick->metric, tick->value));
        dump_sorted(&ticks, &line);
        if (any)
            vec_push(lines, xasprintf("%s\n", buffer_text(&line)));
    }
}

static inline void dump_labelled(const struct profile *profile, uint32_t label_set, char *start,
                                 string_vec *lines)
{
    AUTO_VEC buffer labels = { 0 };
    dump_labels(profile, label_set, &labels);
    vec_push(lines, xasprintf("%s%s\n", start, buffer_text(&labels)));
    free(start);
}

static inline void dump_code(const struct profile *profile, const struct code *code,
                             string_vec *lines)
{
    AUTO_VEC buffer line = { 0 };
    for (size_t i = 0; i < code->bytes.size; i++)
        buffer_printf(&line, "%02x", code->bytes.data[i]);
    for (size_t i = 0; i < code->line_count; i++)
        buffer_printf(&line, " +%u=%s:%u", code->lines[i].offset, TEXT(code->lines[i].file),
                      code->lines[i].line);
    for (size_t i = 0; i < code->target_count; i++)
        buffer_printf(&line, " %" PRIx64 "=%s", code->targets[i].address,
                      TEXT(code->targets[i].name));
    vec_push(lines, xasprintf("code %s %s@%" PRIx64 " %s\n",
                              TEXT(profile->functions.items[code->function].name),
                              TEXT(profile->mappings.items[code->mapping].file), code->address,
                              buffer_text(&line)));
}

static inline void dump_attachments(const struct profile *profile, string_vec *lines)
{
    const struct attachments *all = &profile->attached;
    vec_for_each (it, &all->facts)
        vec_push(lines, xasprintf("fact %s=%s\n", TEXT(it->key), TEXT(it->text)));
    vec_for_each (it, &all->tallies)
        vec_push(lines, xasprintf("tally %s=%" PRId64 "\n", TEXT(it->key), it->count));
    vec_for_each (it, &all->findings) {
        AUTO_FREE char *sentence = finding_sentence(profile, it);
        vec_push(lines, xasprintf("%s %s\n", it->severity == SEVERITY_WARNING ? "warning" : "note",
                                  sentence));
    }
    vec_for_each (it, &all->regions)
        vec_push(lines, xasprintf("region %s %" PRId64 " %" PRId64 "\n", TEXT(it->name), it->count,
                                  it->total_ns));
    vec_for_each (it, &all->processes)
        dump_labelled(profile, it->label_set,
                      xasprintf("process %s of %u %" PRId64 "..%" PRId64, TEXT(it->command),
                                it->parent_pid, it->start_ns, it->end_ns),
                      lines);
    vec_for_each (it, &all->markers)
        dump_labelled(profile, it->label_set,
                      xasprintf("marker %s kind %u %" PRId64 "+%" PRId64, TEXT(it->name), it->kind,
                                it->start_ns, it->duration_ns),
                      lines);
    vec_for_each (it, &all->counters)
        dump_labelled(profile, it->label_set,
                      xasprintf("counter %s %" PRId64 " %g %s", TEXT(it->name), it->time_ns,
                                it->value, TEXT(it->unit)),
                      lines);
    vec_for_each (it, &all->memory)
        dump_labelled(profile, it->label_set,
                      xasprintf("memory %u %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64,
                                it->moment, it->time_ns, it->resident, it->parts[MEMORY_MALLOC],
                                memory_explained(it->parts)),
                      lines);
    vec_for_each (it, &all->code)
        dump_code(profile, it, lines);
    vec_for_each (it, &all->sources)
        vec_push(lines, xasprintf("source %s:%u %.*s\n", TEXT(it->file), it->first_line,
                                  (int)it->text.size, it->text.data));
}

// The caller frees the text.
static inline char *profile_dump(const struct profile *profile)
{
    buffer out = { 0 };
    vec_for_each (it, &profile->metrics)
        buffer_printf(&out, "metric %s/%s\n", TEXT(it->name), TEXT(it->unit));
    buffer_printf(&out, "default %s, period %" PRId64 " %s/%s\n", TEXT(profile->default_metric),
                  profile->period, TEXT(profile->period_type.name),
                  TEXT(profile->period_type.unit));
    buffer_printf(&out, "time %" PRId64 "+%" PRId64 ", slot %" PRId64 "\n", profile->start_unix_ns,
                  profile->duration_ns, profile->timeline.slot_ns);
    buffer_printf(&out, "drop %s, keep %s, doc %s\n", TEXT(profile->drop_frames),
                  TEXT(profile->keep_frames), TEXT(profile->doc_url));
    vec_for_each (it, &profile->comments)
        buffer_printf(&out, "comment %s\n", TEXT(*it));
    for (const struct mapping *it = profile->mappings.items + 1;
         it < profile->mappings.items + profile->mappings.len; it++)
        buffer_printf(
            &out, "mapping %s %s %" PRIx64 "-%" PRIx64 " at %" PRIx64 " flags %" PRIu64 "\n",
            TEXT(it->file), TEXT(it->build_id), it->start, it->limit, it->file_offset, it->flags);
    string_vec lines = { 0 };
    dump_samples(profile, &lines);
    dump_attachments(profile, &lines);
    dump_sorted(&lines, &out);
    return buffer_text(&out);
}

#undef TEXT
