#include "query/mine.h"

#include "base/text.h"
#include "os/path.h"

// What a string of the profile is used for, and what is known of it as a path.
enum path_flag {
    PATH_IS_SOURCE = 1,
    PATH_IS_BINARY = 2,
    PATH_IS_LIBRARY = 4,
    PATH_IS_CHOSEN = 8, // by one of the options' paths
};

// The ways in which a path from the user may match, in the order in which they are tried.
enum reading {
    AS_GIVEN,        // from the root, or from the working folder
    ANYWHERE_IN_OWN, // so that `src` is the project's, and not every package's
    ANYWHERE,
    READING_COUNT
};

static uint8_t *classify_paths(const struct profile *profile, library_test *is_library)
{
    uint8_t *flags = xcalloc(profile->strings.texts.len, 1);
    vec_for_each (function, &profile->functions)
        flags[function->file] |= PATH_IS_SOURCE;
    vec_for_each (mapping, &profile->mappings)
        flags[mapping->file] |= PATH_IS_BINARY;
    flags[0] = 0;
    for (str_id id = 1; is_library && id < profile->strings.texts.len; id++)
        if (flags[id] && is_library(profile_text(profile, id)))
            flags[id] |= PATH_IS_LIBRARY;
    return flags;
}

static bool is_under(const char *file, const char *path)
{
    size_t length = text_equal(path, "/") ? 0 : strlen(path);
    return strncmp(file, path, length) == 0 && (!file[length] || file[length] == '/');
}

static bool has_components(const char *file, const char *path)
{
    for (const char *at = file; at; at = strchr(at, '/')) {
        at += *at == '/';
        if (is_under(at, path))
            return true;
    }
    return false;
}

// Marks the files that the path names, and returns whether there are any.
static bool choose_files(const struct profile *profile, const char *given, uint8_t *flags)
{
    AUTO_FREE char *path = xstrdup(given), *real = path_real(given);
    path_normalize(path);
    bool found = false;
    for (enum reading reading = AS_GIVEN; reading < READING_COUNT && !found; reading++) {
        for (str_id id = 1; id < profile->strings.texts.len; id++) {
            if (!flags[id] || (reading == ANYWHERE_IN_OWN && flags[id] & PATH_IS_LIBRARY))
                continue;
            const char *file = profile_text(profile, id);
            bool matches = reading == AS_GIVEN
                               ? (real && is_under(file, real)) || (*path && is_under(file, path))
                               : *path && *path != '/' && has_components(file, path);
            flags[id] |= matches ? PATH_IS_CHOSEN : 0;
            found |= matches;
        }
    }
    return found;
}

// `source` and `binary` are the flags of the function's file, and of the one that it ran in.
static bool has_own_source(const struct profile *profile, const struct function *function,
                           uint8_t source, uint8_t binary, bool by_paths)
{
    if (!function->file || function->origin == ORIGIN_SYNTHETIC)
        return false;
    if (by_paths)
        return source & PATH_IS_CHOSEN;
    if (source & PATH_IS_LIBRARY)
        return false;
    // The user's methods may be compiled into a runtime's image, whose own code may have no path.
    if (function->origin == ORIGIN_MANAGED)
        return *profile_text(profile, function->file) == '/' || !(binary & PATH_IS_LIBRARY);
    return function->origin == ORIGIN_NATIVE && !(binary & PATH_IS_LIBRARY);
}

static bool is_own_binary(const char *path, uint8_t flags, bool by_paths)
{
    if (by_paths)
        return flags & PATH_IS_CHOSEN;
    // Without sources to go by, what is in a `lib` folder is taken for installed.
    return *path && *path != '[' && !(flags & PATH_IS_LIBRARY) && !has_components(path, "lib") &&
           !has_components(path, "lib64");
}

// What the linker adds to every program is not the user's.
static bool may_be_own(const struct profile *profile, const struct function *function)
{
    const char *name = profile_text(profile, function->name);
    return !function->file && function->origin <= ORIGIN_MANAGED && !text_equal(name, "_start") &&
           !text_starts_with(name, "__libc_") && !text_ends_with(name, "@plt");
}

// Also clears `of_mapping` for each binary that turns out to have debug information for the user's
// code, since its other functions were then linked in from libraries; and for a runtime's own.
static void find_own_sources(struct mine *mine, const uint8_t *flags, bool by_paths)
{
    const struct profile *profile = mine->profile;
    vec_for_each (location, &profile->locations) {
        uint8_t binary = flags[profile->mappings.items[location->mapping].file];
        for (uint32_t i = location->first_line; i < location->first_line + location->line_count;
             i++) {
            const struct function *function =
                &profile->functions.items[profile->lines.items[i].function];
            mine->of_line[i] =
                has_own_source(profile, function, flags[function->file], binary, by_paths);
            mine->any |= mine->of_line[i];
            if (mine->of_line[i] || (!by_paths && function->origin == ORIGIN_RUNTIME))
                mine->of_mapping[location->mapping] = false;
        }
    }
}

static void add_code_without_sources(struct mine *mine)
{
    const struct profile *profile = mine->profile;
    vec_for_each (location, &profile->locations) {
        if (!mine->of_mapping[location->mapping])
            continue;
        mine->any |= !location->line_count;
        for (uint32_t i = location->first_line; i < location->first_line + location->line_count;
             i++) {
            mine->of_line[i] =
                may_be_own(profile, &profile->functions.items[profile->lines.items[i].function]);
            mine->any |= mine->of_line[i];
        }
    }
}

struct mine mine_create(const struct profile *profile, const struct mine_options *options)
{
    struct mine mine = { .profile = profile,
                         .of_line = xcalloc(profile->lines.len, 1),
                         .of_mapping = xcalloc(profile->mappings.len, 1) };
    AUTO_FREE uint8_t *flags = classify_paths(profile, options->is_library);
    vec_for_each (path, &options->paths)
        if (!choose_files(profile, *path, flags))
            vec_push(&mine.unmatched_paths, *path);
    bool by_paths = options->paths.len;
    for (size_t id = 1; id < profile->mappings.len; id++) {
        str_id file = profile->mappings.items[id].file;
        mine.of_mapping[id] = is_own_binary(profile_text(profile, file), flags[file], by_paths);
    }
    find_own_sources(&mine, flags, by_paths);
    add_code_without_sources(&mine);
    return mine;
}

void mine_deinit(struct mine *mine)
{
    free(mine->of_line);
    free(mine->of_mapping);
    vec_free(&mine->unmatched_paths);
}

bool mine_has_function(const struct mine *mine, uint32_t location, uint32_t function)
{
    for (uint32_t i = 0; i < mine->profile->locations.items[location].line_count; i++)
        if (profile_lines(mine->profile, location)[i].function == function)
            return mine_has(mine, location, i);
    return false;
}

struct own_line mine_own_line(const struct mine *mine, uint32_t stack)
{
    const struct profile *profile = mine->profile;
    bool in_spawner = false;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t location = profile->stacks.items[stack].location;
        uint32_t count = profile->locations.items[location].line_count;
        for (uint32_t i = 0; i < MAX(count, 1); i++) {
            if (!mine_has(mine, location, i))
                continue;
            struct line line = count ? profile_lines(profile, location)[i] : (struct line){ 0 };
            return (struct own_line){ stack, line.function, line.line, in_spawner };
        }
        in_spawner |= profile_is_spawn(profile, location);
    }
    return (struct own_line){ 0 };
}
