// A process and its descendants, found by their parents' ids. It holds each one open, so that no
// stranger can come by one of those ids.
#pragma once

#include "base/hash.h"
#include "capture/windows/process.h"

// `{0}` is an empty tree.
struct process_tree {
    VEC(struct tree_member {
        HANDLE handle;
        uint32_t pid;
    }) members;             // parents before their children
    struct u64_map refused; // the ids of descendants that may not be read
};

// Takes the handle over. It is closed if the process is a member already.
void process_tree_add(struct process_tree *tree, HANDLE process);
// Appends the children that have begun since, but never this process. It takes some milliseconds.
void process_tree_extend(struct process_tree *tree);
void process_tree_drop_ended(struct process_tree *tree);
void process_tree_deinit(struct process_tree *tree);
