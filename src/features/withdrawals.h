// Names each process from which the agent withdrew, with the cause and what is then missing.
#pragma once

#include "record/tracker.h"

struct feature *withdrawals_feature_create(bool with_heap);
