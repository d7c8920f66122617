// What a profile says about names that are missing or uncertain, each cause with its own remedy.
#pragma once

#include "profile/profile.h"
#include "symbols/module_reader.h"

// Returns whether there was anything to say.
bool name_warnings_add(struct profile *profile, const struct module *module,
                       struct name_problem problem);
// Whether one of those is about the file.
bool name_warnings_mention(const struct profile *profile, const char *path);
void name_warnings_remove(struct profile *profile, const char *path);

void name_warnings_note_folding(struct profile *profile, const struct module *module);
