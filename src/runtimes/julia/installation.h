// Where Julia's own source text is on this machine: Base, the standard library and packages.
#pragma once

#include "profile/raw_function.h"
#include "symbols/source/sources.h"

// The function's file within the installation that ran it, or else as the function has it.
const char *julia_installed_file(const struct raw_function *function, struct arena *scratch);

// The installations that the profile ran, then those on PATH and juliaup's; and the depots.
extern const struct library_sources julia_library_sources;
