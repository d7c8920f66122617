// Turns a profile's stacks into a selection's tree, at a cost per node of the stack tree.
#pragma once

#include "query/name_filter.h"

// Gives each of the selection's entries its node, and removes those that the name filter rejects.
// On entry, `node` holds the sample's stack. The tree is smallest when the entries are in the
// profile's sample order.
// Without a tree, all entries are at the root, and the selection gets `totals`.
void paths_build(struct selection *selection, struct name_filter *filter, bool with_tree);

// Computes `before` and `selected` from the nodes and the entries.
void paths_add_up(struct selection *selection);
