// A node's id is its depth and a hash of the frames that lead to it. So it is short, and names the
// same node under other filters and in the next recording.
#pragma once

#include "web/workspace.h"

struct key_text node_id(uint32_t depth, uint64_t hash);
// For each of the tree's nodes. The caller frees them.
uint64_t *node_hashes(const struct web_view *view, const struct tree *tree);
// The frames that lead to a node. It is empty when the node is gone.
u32_vec node_path(const struct web_view *view, const char *id, bool inverted);
