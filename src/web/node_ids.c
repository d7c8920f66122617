#include "web/node_ids.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t extend_hash(const struct web_view *view, uint64_t hash, uint32_t frame)
{
    return hash_mix(hash, frame_key_hash(view->frame_keys[frame])) >> 24;
}

struct key_text node_id(uint32_t depth, uint64_t hash)
{
    struct key_text id;
    snprintf(id.text, sizeof id.text, "%" PRIu32 "-%" PRIx64, depth, hash);
    return id;
}

uint64_t *node_hashes(const struct web_view *view, const struct tree *tree)
{
    uint64_t *hashes = xcalloc(tree->nodes.len, sizeof *hashes);
    for (size_t i = 1; i < tree->nodes.len; i++)
        hashes[i] =
            extend_hash(view, hashes[tree->nodes.items[i].parent], tree->nodes.items[i].frame);
    return hashes;
}

// These two fill `path`, whose length is the node's depth.
static bool find_path(const struct web_view *view, uint64_t wanted, u32_vec *path)
{
    const struct selection *selection = view->selection;
    AUTO_FREE uint64_t *hashes = xcalloc(path->len + 1, sizeof *hashes);
    AUTO_FREE uint32_t *ends = xcalloc(path->len + 1, sizeof *ends);
    ends[0] = UINT32_MAX;
    size_t depth = 0;
    for (uint32_t at = 1; at < selection->nodes.len;) {
        while (at >= ends[depth])
            depth--;
        const struct path_node *node = &selection->nodes.items[at];
        path->items[depth] = node->frame;
        uint64_t hash = extend_hash(view, hashes[depth], node->frame);
        if (depth + 1 < path->len) {
            hashes[++depth] = hash;
            ends[depth] = node->end;
            at++;
        } else if (hash == wanted) {
            return true;
        } else {
            at = node->end;
        }
    }
    return false;
}

static bool find_inverted_path(const struct web_view *view, uint64_t wanted, u32_vec *path)
{
    const struct path_node *nodes = view->selection->nodes.items;
    vec_for_each (entry, &view->selection->entries) {
        uint64_t hash = 0;
        size_t depth = 0;
        for (uint32_t at = entry->node; at && depth < path->len; at = nodes[at].parent) {
            path->items[depth++] = nodes[at].frame;
            hash = extend_hash(view, hash, nodes[at].frame);
        }
        if (depth == path->len && hash == wanted)
            return true;
    }
    return false;
}

u32_vec node_path(const struct web_view *view, const char *id, bool inverted)
{
    u32_vec path = { 0 };
    char *rest = NULL;
    uint64_t depth = strtoull(id, &rest, 10);
    if (!depth || depth > PROFILE_MAX_DEPTH || *rest != '-')
        return path;
    vec_resize(&path, depth);
    if (!(inverted ? find_inverted_path : find_path)(view, strtoull(rest + 1, NULL, 16), &path))
        path.len = 0;
    return path;
}
