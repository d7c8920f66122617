// The instructions of a listing: disassembles each sampled function, and puts a cost on each one.
#include "base/text.h"
#include "query/rows.h"
#include "report/listing_parts.h"
#include "symbols/disassembly.h"
#include "symbols/source/sources.h"

// Around an inlined function's instructions, this many of its host's are shown.
enum {
    CONTEXT_INSTRUCTIONS = 4
};

// An instruction that a listed function was sampled at.
struct hit {
    const struct disassembly *code;
    uint32_t function; // its index in the listing
    uint32_t index;    // in the code
    uint32_t line;     // the function's own
    uint32_t key;      // one for each instruction
    bool inlined;
};

struct code_lister {
    struct listing *listing;
    const struct listing_request *request;
    VEC(struct hit) hits;
    struct row *costs; // by key
};

static const char *keep_text(struct listing *listing, const char *text)
{
    return arena_text(&listing->arena, text, strlen(text));
}

// An instruction costs what all frames of its locations do, inlined callees included.
static void find_hits(struct code_lister *lister, struct disassembler *disassembler,
                      const uint32_t *function_of_frame)
{
    const struct selection *selection = lister->listing->selection;
    AUTO_FREE struct row *frame_costs = rows_by_key(selection, NULL, selection->frames.len);
    AUTO_FREE uint32_t *key_of_location =
        xcalloc(selection->profile->locations.len, sizeof(uint32_t));
    CLEANUP(u64_map_deinit) struct u64_map keys = { 0 };
    for (size_t id = 1; id < selection->frames.len; id++) {
        const struct frame *frame = &selection->frames.items[id];
        if (!function_of_frame[id] || !(frame_costs[id].cum || frame_costs[id].flat))
            continue;
        struct listed_function *function =
            &lister->listing->functions.items[function_of_frame[id] - 1];
        struct error error;
        const struct disassembly *code = disassembler_at(disassembler, frame->location, &error);
        ptrdiff_t index = code ? disassembly_find(code, frame->address) : -1;
        if (index < 0) {
            if (!function->no_code)
                function->no_code = code ? "its samples lie outside its machine code"
                                         : keep_text(lister->listing, error.message);
            continue;
        }
        uint64_t *key = u64_map_slot(&keys, (uintptr_t)&code->instructions.items[index]);
        key_of_location[frame->location] = (uint32_t)(*key = *key ? *key : keys.count);
        vec_push(&lister->hits,
                 (struct hit){ code, function_of_frame[id] - 1, (uint32_t)index, frame->line,
                               (uint32_t)*key, frame_costs[id].inlined });
    }
    AUTO_FREE uint32_t *key_of_frame = xcalloc(selection->frames.len, sizeof *key_of_frame);
    for (size_t id = 1; id < selection->frames.len; id++)
        key_of_frame[id] = key_of_location[selection->frames.items[id].location];
    lister->costs = rows_by_key(selection, key_of_frame, keys.count + 1);
}

static int compare_hits(const void *left, const void *right)
{
    const struct hit *a = left, *b = right;
    int order = COMPARE(a->function, b->function);
    order = order ? order : COMPARE(a->code->mapping, b->code->mapping);
    order = order ? order : COMPARE(a->code->start, b->code->start);
    order = order ? order : COMPARE((uintptr_t)a->code, (uintptr_t)b->code);
    return order ? order : COMPARE(a->index, b->index);
}

static struct listed_instruction describe(struct code_lister *lister,
                                          const struct instruction *instruction)
{
    struct listing *listing = lister->listing;
    struct source_finder *sources = lister->request->sources;
    const struct source_file *file =
        sources && *instruction->file ? source_finder_find(sources, instruction->file) : NULL;
    AUTO_VEC buffer text = { 0 };
    buffer_add_text(&text, instruction->text);
    if (*instruction->target_name)
        buffer_printf(&text, " <%s>", instruction->target_name);
    return (struct listed_instruction){
        .address = instruction->address,
        .text = keep_text(listing, buffer_text(&text)),
        .file = keep_text(listing, instruction->file),
        .line = instruction->line,
        .source = listing_source_line(listing, file, instruction->line),
    };
}

// `hits` are those of one function in one stretch of code.
static void add_stretch(struct code_lister *lister, const struct hit *hits, size_t count)
{
    struct listed_function *function = &lister->listing->functions.items[hits->function];
    const struct disassembly *code = hits->code;
    const struct hit *end = hits + count;
    size_t first = 0, limit = code->instructions.len;
    bool inlined = true;
    for (const struct hit *hit = hits; hit < end; hit++)
        inlined = inlined && hit->inlined;
    if (inlined) {
        first = hits->index - MIN(hits->index, CONTEXT_INSTRUCTIONS);
        limit = MIN(limit, (size_t)end[-1].index + CONTEXT_INSTRUCTIONS + 1);
    }
    uint32_t own_line = 0;
    for (size_t i = first; i < limit; i++) {
        struct listed_instruction listed = describe(lister, &code->instructions.items[i]);
        if (text_equal(listed.file, function->frame.file) &&
            listed.line >= function->frame.start_line)
            own_line = listed.line;
        for (; hits < end && hits->index == i; hits++) {
            listed.flat = lister->costs[hits->key].flat;
            listed.cum = lister->costs[hits->key].cum;
            own_line = hits->line;
        }
        listed.own_line = own_line;
        listed.body = i == first ? keep_text(lister->listing, code->name) : NULL;
        vec_push(&function->instructions, listed);
    }
}

void listing_add_instructions(struct listing *listing, const struct listing_request *request,
                              struct disassembler *disassembler, const uint32_t *function_of_frame)
{
    struct code_lister lister = { .listing = listing, .request = request };
    find_hits(&lister, disassembler, function_of_frame);
    vec_sort(&lister.hits, compare_hits);
    const struct hit *hits = lister.hits.items;
    for (size_t first = 0, end; first < lister.hits.len; first = end) {
        for (end = first; end < lister.hits.len && hits[end].function == hits[first].function &&
                          hits[end].code == hits[first].code;)
            end++;
        add_stretch(&lister, hits + first, end - first);
    }
    vec_free(&lister.hits);
    free(lister.costs);
}
