// The two formats that list whole stacks.
#include "base/text.h"
#include "export/export.h"
#include "export/text.h"
#include "query/tree.h"
#include "report/json.h"

#include <inttypes.h>

// The text of the stack that a depth-first walk is at.
struct path {
    buffer text;
    u64_vec ends; // of the text, at each depth
};

static void path_deinit(struct path *path)
{
    vec_free(&path->text);
    vec_free(&path->ends);
}

// Keeps the frames above that depth, and adds one.
static void path_step(struct path *path, uint32_t depth, char separator, const char *frame)
{
    vec_resize(&path->ends, depth + 1);
    path->text.len = depth > 1 ? path->ends.items[depth - 1] : 0;
    if (depth > 1)
        buffer_add_byte(&path->text, (uint8_t)separator);
    buffer_add_text(&path->text, frame);
    path->ends.items[depth] = path->text.len;
}

void export_folded(const struct selection *selection,
                   const struct query *query __attribute__((unused)), buffer *out)
{
    AUTO_TREE struct tree tree = tree_compute(selection, &(struct tree_options){ 0 });
    CLEANUP(path_deinit) struct path path = { 0 };
    CLEANUP(string_vec_free) string_vec names = { 0 };
    vec_resize(&names, selection->frames.len);
    names.items[0] = xstrdup(FRAME_NO_STACK);
    vec_for_each (node, &tree.nodes) {
        if (!names.items[node->frame]) {
            buffer name = { 0 };
            export_add_frame(&name, selection, node->frame, SYNTAX_FOLDED);
            names.items[node->frame] = buffer_text(&name);
        }
        path_step(&path, node->depth, ';', names.items[node->frame]);
        if (node->flat) {
            buffer_add(out, path.text.items, path.text.len);
            buffer_printf(out, " %" PRId64 "\n", node->flat);
        }
    }
}

static const char *speedscope_unit(const char *unit)
{
    static const char *const known[] = { "nanoseconds", "microseconds", "milliseconds", "seconds",
                                         "bytes" };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (text_equal(unit, known[i]))
            return unit;
    return "none";
}

static void add_speedscope_frame(const struct selection *selection, uint32_t id, buffer *out)
{
    const struct frame *frame = &selection->frames.items[id];
    AUTO_VEC buffer name = { 0 };
    if (id)
        selection_describe(selection, id, &name);
    buffer_add_text(out, out->len ? ",\n{\"name\":" : "{\"name\":");
    json_add_text(out, id ? buffer_text(&name) : FRAME_NO_STACK);
    if (id && *frame->file) {
        buffer_add_text(out, ",\"file\":");
        json_add_text(out, frame->file);
    }
    if (id && frame->line)
        buffer_printf(out, ",\"line\":%" PRIu32, frame->line);
    buffer_add_byte(out, '}');
}

// Adds the members "samples" and "weights" to `out`, and the frames that they use to `frames`.
static void add_speedscope_samples(const struct selection *selection, buffer *frames, buffer *out)
{
    AUTO_TREE struct tree tree = tree_compute(selection, &(struct tree_options){ 0 });
    CLEANUP(path_deinit) struct path path = { 0 };
    CLEANUP(string_vec_free) string_vec indices = { 0 };
    AUTO_VEC buffer weights = { 0 };
    vec_resize(&indices, selection->frames.len);
    size_t frame_count = 0;
    buffer_add_text(out, "\"samples\":[");
    vec_for_each (node, &tree.nodes) {
        if (!node->frame && !node->flat)
            continue;
        if (!indices.items[node->frame]) {
            indices.items[node->frame] = xasprintf("%zu", frame_count++);
            add_speedscope_frame(selection, node->frame, frames);
        }
        path_step(&path, node->depth, ',', indices.items[node->frame]);
        if (node->flat) {
            buffer_printf(out, "%s[%s]", weights.len ? ",\n" : "", buffer_text(&path.text));
            buffer_printf(&weights, "%s%" PRId64, weights.len ? "," : "", node->flat);
        }
    }
    buffer_printf(out, "],\n\"weights\":[%s]", buffer_text(&weights));
}

void export_speedscope(const struct selection *selection,
                       const struct query *query __attribute__((unused)), buffer *out)
{
    AUTO_VEC buffer title = { 0 };
    AUTO_VEC buffer frames = { 0 };
    AUTO_VEC buffer name = { 0 };
    export_add_title(&title, selection, SYNTAX_PLAIN);
    json_add_text(&name, buffer_text(&title));
    // speedscope recognises its format by this address.
    buffer_printf(out,
                  "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
                  "\"exporter\":\"auger@" AUGER_VERSION "\",\"name\":%s,\n",
                  buffer_text(&name));
    buffer_printf(out,
                  "\"profiles\":[{\"type\":\"sampled\",\"name\":%s,\"unit\":\"%s\","
                  "\"startValue\":0,\"endValue\":%" PRId64 ",\n",
                  buffer_text(&name), speedscope_unit(selection->unit), selection->selected);
    add_speedscope_samples(selection, &frames, out);
    buffer_printf(out, "}],\n\"shared\":{\"frames\":[%s]}}\n", buffer_text(&frames));
}
