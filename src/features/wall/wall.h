// Off-CPU time: the part of the `wall` metric that threads spend blocked or in the run queue.
#pragma once

#include "record/feature.h"

// `cpu` is a CPU feature that books its time as wall time too.
struct feature *wall_feature_create(const struct feature *cpu);
