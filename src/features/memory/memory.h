// Each process's resident memory: its curve, its peak, and with --heap what it is made of and which
// globals and tasks hold Julia's objects.
//
// look.h reads the processes, on threads of its own, and accounts.h keeps the results.
#pragma once

#include "record/feature.h"

// `heap` is the feature of that name, or NULL.
struct feature *memory_feature_create(struct feature *heap);
