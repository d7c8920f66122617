// Tells the user's own code from libraries, for --mine and for reports that point at a line.
//
// It goes by the paths in the profile, so the answer is the same on any machine.
#pragma once

#include "profile/profile.h"

// Stands for the stacks that have no frame of the user's.
#define FRAME_NOT_MINE "[not mine]"

// Whether a source file or a binary belongs to the system, a toolchain or an installed package.
// The runtimes know those, and lie above this layer: pass runtimes_is_library_file.
typedef bool library_test(const char *path);

struct mine_options {
    string_vec paths;         // files and folders; with none, all that is no library's
    library_test *is_library; // may be NULL
};

struct mine {
    const struct profile *profile;
    bool *of_line;    // by index in the profile's `lines`
    bool *of_mapping; // for its code that has no source file
    bool any;         // some code is the user's
    VEC(const char *) unmatched_paths;
};

// The result borrows the profile and the options' paths.
struct mine mine_create(const struct profile *profile, const struct mine_options *options);
void mine_deinit(struct mine *mine);
#define AUTO_MINE CLEANUP(mine_deinit)

// `index` counts the location's inlined frames from the innermost.
static inline bool mine_has(const struct mine *mine, uint32_t location, uint32_t index)
{
    const struct location *at = &mine->profile->locations.items[location];
    return at->line_count ? mine->of_line[at->first_line + index] : mine->of_mapping[at->mapping];
}

// The same for the frame of that function, if the location has one.
bool mine_has_function(const struct mine *mine, uint32_t location, uint32_t function);

struct own_line {
    uint32_t stack;    // the part of the stack that ends there; 0 when no frame is the user's
    uint32_t function; // 0 for code without a name
    uint32_t line;     // or 0
    bool in_spawner;   // the sample's own task or thread has no frame of the user's
};

// The innermost frame of a stack that is the user's: the line to which --mine charges its samples.
struct own_line mine_own_line(const struct mine *mine, uint32_t stack);
