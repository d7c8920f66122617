// Labels that belong to one sample and not to its thread: what the code was working on. They travel
// with the sample's trace, which the unwinder itself never labels.
#pragma once

// Each is NULL, a constant, or interned by the tracker. See LABEL_DETAIL and those after it.
struct sample_labels {
    const char *detail, *compiling, *callee, *package, *estimate;
};

// Fills what `labels` lacks from `others`.
static inline void sample_labels_complete(struct sample_labels *labels,
                                          const struct sample_labels *others)
{
    labels->detail = labels->detail ?: others->detail;
    labels->compiling = labels->compiling ?: others->compiling;
    labels->callee = labels->callee ?: others->callee;
    labels->package = labels->package ?: others->package;
    labels->estimate = labels->estimate ?: others->estimate;
}
