// The view of `auger stacks`: threads and tasks with equal stacks, in groups.
#pragma once

#include "report/views.h"

// The request's profile has the labels that vocabulary.h lists for this view.
bool report_stacks(const struct view_request *request, struct error *error);
