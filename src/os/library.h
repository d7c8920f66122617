// Shared libraries that are loaded only when they are needed, and then stay.
#pragma once

// NULL when the library or the function is missing.
void *library_function(const char *library, const char *name);
