#include "web/frame_keys.h"

#include "base/text.h"
#include "runtimes/runtimes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static uint32_t short_hash(uint64_t hash)
{
    return (uint32_t)(hash >> 40) ?: 1;
}

// Leaves out what an edit changes: a closure's place, as in "closure@a.jl:7", or its number, "#12".
static uint32_t hash_name(const char *whole)
{
    AUTO_FREE char *name = xstrdup(whole);
    runtimes_drop_counters(name);
    uint64_t hash = 0;
    for (const char *at = name; *at;) {
        size_t length = strcspn(at, "#");
        hash = hash_mix(hash, hash_bytes(at, length));
        at += length;
        at += strspn(at, "#0123456789");
    }
    return short_hash(hash);
}

static uint32_t hash_file(const char *path)
{
    return *path ? short_hash(hash_mix_text(0, path_basename(path))) : 0;
}

struct frame_key *frame_keys_compute(const struct selection *selection)
{
    struct frame_key *keys = xcalloc(selection->frames.len, sizeof *keys);
    CLEANUP(u64_map_deinit) struct u64_map taken = { 0 };
    for (size_t i = 1; i < selection->frames.len; i++) {
        const struct frame *frame = &selection->frames.items[i];
        bool is_file = selection->granularity == GRANULARITY_FILES && *frame->file;
        uint64_t rest = hash_mix_text(hash_mix(frame->line, frame->address), frame->file);
        keys[i] = (struct frame_key){
            .name = is_file ? 0 : hash_name(frame->bare_name ?: frame->name),
            .file = hash_file(frame->file),
            .start_line = is_file ? 0 : frame->start_line,
            .rest = short_hash(hash_mix_text(rest, frame->name)),
        };
        while ((*u64_map_slot(&taken, frame_key_hash(keys[i]) >> 1))++)
            keys[i].rest++;
    }
    return keys;
}

struct frame_key frame_key_of_function(const struct profile *profile, uint32_t function)
{
    const struct function *of = &profile->functions.items[function];
    return (struct frame_key){ .name = hash_name(profile_text(profile, of->name)),
                               .file = hash_file(profile_text(profile, of->file)),
                               .start_line = of->start_line };
}

struct key_text frame_key_text(struct frame_key key)
{
    struct key_text result;
    snprintf(result.text, sizeof result.text, "%" PRIx32 "-%" PRIx32 "-%" PRIx32 "-%" PRIx32,
             key.name, key.file, key.start_line, key.rest);
    return result;
}

static bool parse_key(const char *text, struct frame_key *key)
{
    uint32_t *fields[] = { &key->name, &key->file, &key->start_line, &key->rest };
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        char *end = NULL;
        *fields[i] = (uint32_t)strtoul(text, &end, 16);
        if (!isxdigit((unsigned char)*text) || *end != (i + 1 < ARRAY_LEN(fields) ? '-' : '\0'))
            return false;
        text = end + 1;
    }
    return true;
}

// UINT64_MAX for one that is not the same code.
static uint64_t distance(struct frame_key wanted, struct frame_key key)
{
    if (!wanted.name || !key.name)
        return wanted.file == key.file ? 0 : UINT64_MAX;
    if (wanted.name != key.name)
        return UINT64_MAX;
    return (uint64_t)(wanted.file != key.file) << 32 |
           value_magnitude((int64_t)wanted.start_line - key.start_line);
}

uint32_t frame_key_find(const struct selection *selection, const struct frame_key *keys,
                        const row_vec *rows, const char *text)
{
    struct frame_key wanted;
    if (!parse_key(text, &wanted))
        return 0;
    // Frames that the filters leave nothing of count too, so that no namesake takes their place.
    uint64_t least = UINT64_MAX;
    for (uint32_t frame = 1; frame < selection->frames.len; frame++) {
        if (memcmp(&keys[frame], &wanted, sizeof wanted) == 0)
            return frame;
        least = MIN(least, distance(wanted, keys[frame]));
    }
    const struct row *best = NULL;
    vec_for_each (row, rows)
        if (least != UINT64_MAX && distance(wanted, keys[row->frame]) == least &&
            (!best || larger_first(row->cum, best->cum) < 0))
            best = row;
    return best ? best->frame : 0;
}
