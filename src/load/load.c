#include "load/load.h"

#include "base/text.h"
#include "base/windows_path.h"
#include "formats/heap_dump.h"
#include "formats/read_many.h"
#include "load/adopt.h"
#include "load/missing_ranks.h"
#include "load/perf_names.h"
#include "load/perf_unwinder.h"
#include "os/file.h"
#include "os/path.h"
#include "os/progress.h"
#include "profile/sample_order.h"
#include "runtimes/launchers.h"
#include "runtimes/runtimes.h"
#include "symbols/demangle.h"
#include "symbols/resolve.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

struct inputs {
    string_vec paths;
    struct strtab named; // the paths that the user gave, as opposed to those found in folders
};

static void inputs_deinit(struct inputs *inputs)
{
    string_vec_free(&inputs->paths);
    strtab_deinit(&inputs->named);
}

static int compare_naturally(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static bool list_folder(const char *folder, bool with_folders, string_vec *paths,
                        struct error *error)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return error_set(error, "%s: %s", folder, strerror(errno));
    CLEANUP(string_vec_free) string_vec names = { 0 };
    for (const struct dirent *entry; (entry = readdir(listing));)
        vec_push(&names, xstrdup(entry->d_name));
    closedir(listing);
    vec_sort(&names, compare_naturally);
    size_t before = paths->len;
    vec_for_each (name, &names) {
        char *path = xasprintf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", *name);
        struct file_info info;
        // Reading a pipe would wait for ever. A broken link stays, to be reported.
        if (**name != '.' &&
            (!file_get_info(path, &info) || info.is_regular || (with_folders && info.is_folder)))
            vec_push(paths, path);
        else
            free(path);
    }
    return paths->len > before || error_set(error, "%s: the folder holds no files", folder);
}

static bool is_folder(const char *operand)
{
    struct file_info info;
    return !text_equal(operand, "-") && file_get_info(operand, &info) && info.is_folder;
}

bool profile_list_runs(const char *operand, string_vec *runs, struct error *error)
{
    if (is_folder(operand))
        return list_folder(operand, true, runs, error);
    vec_push(runs, xstrdup(operand));
    return true;
}

static bool add_operand(struct inputs *inputs, const char *operand, struct error *error)
{
    if (is_folder(operand))
        return list_folder(operand, false, &inputs->paths, error);
    strtab_add(&inputs->named, operand);
    vec_push(&inputs->paths, xstrdup(operand));
    return true;
}

static struct profile *read_inputs(struct inputs *inputs, const struct load_options *options,
                                   struct error *error)
{
    CLEANUP(string_vec_free) string_vec folders = { 0 };
    path_split_list(options->symbol_path, &folders);
    struct perf_unwinder unwinder = perf_unwinder_for(
        options->binary, (struct search_path){ .folders = (const char *const *)folders.items,
                                               .count = folders.len });
    AUTO_PROFILE struct profile *findings = profile_create();
    heap_dump_keep_latest(&inputs->paths, findings);
    AUTO_VEC VEC(struct input_file) files = { 0 };
    vec_for_each (path, &inputs->paths)
        vec_push(&files, (struct input_file){
                             *path, .optional = **path && !strtab_find(&inputs->named, *path),
                             .unwinder = &unwinder.base });
    struct profile *profile = format_read_many(files.items, files.len, error);
    if (profile)
        profile_merge_findings(profile, findings);
    return profile;
}

// In a pprof file, a name that is missing or equals the linker's is left for the reader to
// demangle.
static void demangle_names(struct profile *profile)
{
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    vec_for_each (function, &profile->functions) {
        if (function->name && function->name != function->system_name)
            continue;
        const char *name = demangle(profile_text(profile, function->system_name), &scratch);
        function->name = name ? profile_string(profile, name) : function->system_name;
    }
}

static void turn_windows_path(struct profile *profile, str_id *file)
{
    if (!path_is_of_windows(profile_text(profile, *file)))
        return;
    AUTO_FREE char *path = xstrdup(profile_text(profile, *file));
    path_turn_backslashes(path);
    *file = profile_string(profile, path);
}

// Other tools write them with backslashes.
static void turn_windows_paths(struct profile *profile)
{
    vec_for_each (function, &profile->functions)
        turn_windows_path(profile, &function->file);
    vec_for_each (mapping, &profile->mappings)
        turn_windows_path(profile, &mapping->file);
    vec_for_each (excerpt, &profile->attached.sources)
        turn_windows_path(profile, &excerpt->file);
}

static bool name_addresses(struct profile *profile, const struct load_options *options,
                           struct error *error)
{
    name_perf_code(profile);
    CLEANUP(string_vec_free) string_vec folders = { 0 };
    path_split_list(options->symbol_path, &folders);
    struct resolve_options resolve = { options->binary, (const char *const *)folders.items,
                                       folders.len, .refine = runtimes_refine_function };
    return resolve_profile(profile, &resolve, error);
}

static int64_t newest_time(const string_vec *paths)
{
    int64_t newest = 0;
    struct file_info info;
    vec_for_each (path, paths)
        if (file_get_info(*path, &info))
            newest = MAX(newest, info.modified_ns);
    return newest;
}

// What `auger record` writes by default: in a job array this task's files, and elsewhere the newer
// of what it writes alone and in a job. Nothing when there is neither.
static void default_operands(string_vec *operands)
{
    struct job_place place = job_place_of_self();
    AUTO_FREE char *own = xasprintf(DEFAULT_JOB_FOLDER "task-%" PRIu32 "[.-]*", place.task);
    if (place.is_in_array)
        path_expand_pattern(own, operands);
    if (operands->len)
        return;
    CLEANUP(string_vec_free) string_vec job = { 0 };
    path_expand_pattern(DEFAULT_JOB_FOLDER "rank-0.pb.gz", &job);
    path_expand_pattern(DEFAULT_JOB_FOLDER "task-*.pb.gz", &job);
    struct file_info single;
    if (file_get_info(DEFAULT_PROFILE_PATH, &single) && single.modified_ns >= newest_time(&job))
        vec_push(operands, xstrdup(DEFAULT_PROFILE_PATH));
    else if (job.len)
        vec_push(operands, xstrdup(DEFAULT_JOB_FOLDER));
}

struct profile *profile_load(char *const *operands, size_t count,
                             const struct load_options *options, struct error *error)
{
    AUTO_PROGRESS struct progress *progress = progress_begin("reading");
    CLEANUP(inputs_deinit) struct inputs inputs = { 0 };
    strtab_init(&inputs.named);
    CLEANUP(string_vec_free) string_vec named = { 0 };
    if (!count)
        default_operands(&named);
    if (!count && !named.len) {
        error_format(error, "%s: %s; name a profile, or make one with `auger record -- COMMAND`",
                     DEFAULT_PROFILE_PATH, strerror(errno));
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        path_add_operand(operands[i], &named);
    vec_for_each (operand, &named)
        if (!add_operand(&inputs, *operand, error))
            return NULL;
    static const struct load_options defaults;
    options = options ? options : &defaults;
    struct profile *profile = read_inputs(&inputs, options, error);
    if (profile)
        turn_windows_paths(profile);
    if (!profile || !name_addresses(profile, options, error)) {
        profile_destroy(profile);
        return NULL;
    }
    bool is_one_named_file = inputs.paths.len == 1 && inputs.named.texts.len > 1;
    if (!is_one_named_file)
        warn_of_missing_ranks(profile);
    demangle_names(profile);
    adopt_profile(profile);
    heap_dump_finish(profile);
    profile_drop_repeated_findings(profile);
    profile_prepare_for_queries(profile);
    return profile;
}
