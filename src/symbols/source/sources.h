// Finds the text of a profile's source files: in the profile itself, then on disk.
#pragma once

#include "profile/profile.h"

// A folder that may hold a library's text, for a profile that was made elsewhere.
struct source_home {
    char *folder;
    // It takes a file by the end of its path from `mark` on; or, with no mark, by a relative path
    // that ends in `extension`. Both are constants.
    const char *mark, *extension;
};

struct source_homes {
    VEC(struct source_home) homes; // the likeliest first
    string_vec public_folders;     // whose source files a server may show
};

// What a language runtime knows of where its libraries are installed.
struct library_sources {
    // Appends. The caller frees the folders.
    void (*find_homes)(const struct profile *profile, struct source_homes *found);
    // Whether a server may show this file too, given by its real path.
    bool (*is_public)(const char *path);
};

struct source_options {
    // --source-path: folders that hold moved trees. Every tail of a file's path is tried in each.
    const char *const *paths;
    size_t path_count;
    // For a server, which must not let a profile choose what it reveals. Reads only regular files
    // that the profile names, with a source file's extension, and whose real path lies under
    // `paths`, the working folder, /usr/{include,src}, or what `libraries` calls public.
    bool restricted;
    const struct library_sources *libraries; // may be NULL
};

// Text has no line endings and no BOM, and is otherwise as found: escape it before showing it.
struct source_file {
    const struct bytes *lines; // lines[0] is line 1; `data` is NULL for one that is not known
    size_t line_count;
    const char *disk_path; // NULL when the profile supplied all of it
    // The profile has none of its text to check it by, and it was written after the recording
    // began.
    bool may_have_changed;
};

struct source_finder;

// Copies the options. The profile must outlive the finder; with none, only the disk is searched.
// One thread uses a finder at a time.
struct source_finder *source_finder_create(const struct profile *profile,
                                           const struct source_options *options);
void source_finder_destroy(struct source_finder *finder);

// `file` is as in the profile's functions. NULL when nothing is known; else valid as long as the
// finder. A file on disk that differs from the profile's excerpts of it is not used.
const struct source_file *source_finder_find(struct source_finder *finder, const char *file);

// `number` counts from 1, and `file` may be NULL. `data` is NULL when the line is not known.
static inline struct bytes source_file_line(const struct source_file *file, uint32_t number)
{
    bool inside = file && number && number <= file->line_count;
    return inside ? file->lines[number - 1] : (struct bytes){ 0 };
}
