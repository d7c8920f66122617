// Turns a profile's stacks into a selection's tree, at a cost per node of the stack tree.
#pragma once

#include "query/sieve.h"

// Gives each of the selection's entries its node, and removes those that the sieve rejects.
// Each comes with its stack in `node`. They share the most nodes in the profile's sample order.
// Without a tree, all entries are at the root, and the selection gets `totals`.
void paths_build(struct selection *selection, struct sieve *sieve, bool with_tree);

// Computes `before` and `selected` from the nodes and the entries.
void paths_add_up(struct selection *selection);
