// `auger record --locales`. A Chapel program for several locales only launches PROGRAM_real, often
// on other hosts, so each locale gets a recorder of its own. The launcher puts the one word in
// CHPL_LAUNCHER_REAL_WRAPPER before that program, and the word is a script that starts the
// recorder.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "profile/profile.h"

enum locale_launcher {
    LAUNCHER_NONE,  // no PROGRAM_real is beside it
    LAUNCHER_LOCAL, // takes no wrapper; its locales are its descendants, if they are on this host
    LAUNCHER_WRAPPING, // takes one
    LAUNCHER_UNKNOWN   // does not say which it is
};

enum locale_launcher locale_launcher_of(const char *program);
// The folder for the profiles, which it makes; `output` may be NULL. The caller frees it.
char *locales_folder(const char *output, struct error *error);
// Has the launcher start each locale under a recorder with these options.
bool locales_set_wrapper(char *const *command, const char *folder, const string_vec *options,
                         struct error *error);
// Names the file after the locale that `profile` turned out to be of. Else it keeps its name.
void locales_rename(const char *file, const struct profile *profile);
