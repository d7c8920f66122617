// Fetches debug files by build id from the servers in $DEBUGINFOD_URLS, through elfutils' client,
// which also keeps the cache. One thread uses it, and never while a program is being sampled.
#pragma once

#include "profile/profile.h"

struct debuginfod;

// NULL unless the user has named a server. A failure becomes a warning of the profile.
struct debuginfod *debuginfod_create(struct profile *profile);
void debuginfod_destroy(struct debuginfod *servers);

// The path of the file in the cache, which the caller frees, or NULL. `for_path` is shown to the
// user. After one failure other than "not found", nothing more is asked for. `servers` may be NULL.
char *debuginfod_fetch(struct debuginfod *servers, const char *build_id, const char *for_path);
