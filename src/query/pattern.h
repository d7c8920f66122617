// A regular expression from the user or from a profile.
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct pattern;
typedef VEC(struct pattern *) pattern_vec;

// Matches anywhere in a text.
struct pattern *pattern_create(const char *source, struct error *error);
// Matches only a whole text.
struct pattern *pattern_create_whole(const char *source, struct error *error);
void pattern_destroy(struct pattern *pattern);
void pattern_destroy_pointee(struct pattern **pattern);
#define AUTO_PATTERN CLEANUP(pattern_destroy_pointee)

const char *pattern_source(const struct pattern *pattern);
// One thread at a time may use a pattern.
bool pattern_matches(const struct pattern *pattern, const char *text);
// Fails if any match so far was given up because it took too long.
bool pattern_check(const struct pattern *pattern, struct error *error);
