// Takes Intel's JIT profiling API, which comes in through jit_entry.c.
#include "regions/regions.h"

#include <string.h>

enum {
    EVENT_LOAD = 13,
    EVENT_UNLOAD = 14,
    EVENT_UPDATE = 15,
    EVENT_LOAD_INLINE = 16,
    EVENT_LOAD_V2 = 21,
    EVENT_LOAD_V3 = 22
};

// What every kind of method begins with.
struct method {
    uint32_t id;
    uint32_t parent_id; // padding, except in an inlined one
    const char *name;
    uint64_t start;
    uint32_t size, line_count;
    const struct jit_line_range *lines;
    // A class's file and the source file. EVENT_LOAD has a class id before them.
    const char *tail[];
};

static size_t length_of(const char *text)
{
    return text ? strnlen(text, JIT_LONGEST_TEXT) : 0;
}

static char *append(char *out, const void *data, size_t size)
{
    return size ? mempcpy(out, data, size) : out;
}

static bool send_notice(struct jit_notice notice, const struct jit_line_range *lines,
                        const char *name, const char *file)
{
    size_t lines_size = notice.line_count * sizeof *lines;
    size_t name_length = length_of(name), file_length = length_of(file);
    char *room = agent_reserve(
        RECORD_JIT, sizeof notice + lines_size + name_length + 1 + file_length, AGENT_WAIT);
    if (!room)
        return false;
    char *out = append(append(room, &notice, sizeof notice), lines, lines_size);
    append(append(append(out, name, name_length), "", 1), file, file_length);
    agent_commit(room);
    return true;
}

static bool send_load(enum jit_action action, const struct method *method, const char *file)
{
    uint32_t line_count = method->line_count < JIT_MOST_LINES ? method->line_count : JIT_MOST_LINES;
    struct jit_notice notice = { .action = action,
                                 .id = method->id,
                                 .parent_id = action == JIT_LOAD_INLINE ? method->parent_id : 0,
                                 .line_count = method->lines ? line_count : 0,
                                 .start = method->start,
                                 .size = method->size };
    return method->start && method->size && send_notice(notice, method->lines, method->name, file);
}

unsigned auger_agent_jit_event(unsigned event, const void *data)
{
    const struct method *method = data;
    switch (method ? event : 0) {
    case EVENT_LOAD:
        return send_load(JIT_LOAD, method, method->tail[2]);
    case EVENT_LOAD_V2:
    case EVENT_LOAD_V3:
        return send_load(JIT_LOAD, method, method->tail[1]);
    case EVENT_LOAD_INLINE:
        return send_load(JIT_LOAD_INLINE, method, method->tail[1]);
    case EVENT_UPDATE:
        return send_notice((struct jit_notice){ .action = JIT_UPDATE, .start = method->start },
                           NULL, NULL, NULL);
    case EVENT_UNLOAD: // LLVM passes the address of the id alone.
        return send_notice((struct jit_notice){ .action = JIT_UNLOAD, .id = method->id }, NULL,
                           NULL, NULL);
    default:
        return 1;
    }
}
