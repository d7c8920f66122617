// Notes on what a profile suggests but cannot show, with the option that would.
#pragma once

#include "findings/inquiry.h"

void add_hints(struct inquiry *inquiry);
