#include "load/load.h"

#include "base/text.h"
#include "formats/heap_dump.h"
#include "formats/read_many.h"
#include "load/missing_ranks.h"
#include "os/progress.h"
#include "profile/sample_order.h"
#include "runtimes/runtimes.h"
#include "symbols/demangle.h"
#include "symbols/resolve.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct inputs {
    string_vec paths;
    struct strtab named; // the paths that the user gave, as opposed to those found in folders
};

static void inputs_deinit(struct inputs *inputs)
{
    string_vec_free(&inputs->paths);
    strtab_deinit(&inputs->named);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool add_folder(struct inputs *inputs, const char *folder, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return error_set(error, "%s: %s", folder, strerror(errno));
    size_t before = inputs->paths.len;
    for (int i = 0; i < count; i++) {
        char *path =
            xasprintf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", entries[i]->d_name);
        struct stat status;
        // Reading a pipe would wait for ever. A broken link stays, to be reported.
        if (entries[i]->d_type == DT_REG || stat(path, &status) != 0 || S_ISREG(status.st_mode))
            vec_push(&inputs->paths, path);
        else
            free(path);
        free(entries[i]);
    }
    free(entries);
    return inputs->paths.len > before || error_set(error, "%s: the folder holds no files", folder);
}

static bool add_operand(struct inputs *inputs, const char *operand, struct error *error)
{
    struct stat status;
    if (!text_equal(operand, "-") && stat(operand, &status) == 0 && S_ISDIR(status.st_mode))
        return add_folder(inputs, operand, error);
    strtab_add(&inputs->named, operand);
    vec_push(&inputs->paths, xstrdup(operand));
    return true;
}

static struct profile *read_inputs(struct inputs *inputs, struct error *error)
{
    AUTO_PROFILE struct profile *findings = profile_create();
    heap_dump_keep_latest(&inputs->paths, findings);
    AUTO_VEC VEC(struct input_file) files = { 0 };
    vec_for_each (path, &inputs->paths)
        vec_push(&files, (struct input_file){
                             *path, .optional = **path && !strtab_find(&inputs->named, *path) });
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

static bool name_addresses(struct profile *profile, const struct load_options *options,
                           struct error *error)
{
    AUTO_FREE char *list = xstrdup(options->symbol_path ? options->symbol_path : "");
    AUTO_VEC VEC(const char *) folders = { 0 };
    char *rest = NULL;
    for (char *folder = strtok_r(list, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest))
        vec_push(&folders, folder);
    struct resolve_options resolve = { options->binary, folders.items, folders.len,
                                       .refine = runtimes_refine_function };
    return resolve_profile(profile, &resolve, error);
}

// The newer of what `auger record` writes alone and under a launcher; NULL when there is neither.
static const char *default_operand(void)
{
    struct stat job, single;
    bool has_job = stat(DEFAULT_JOB_FOLDER "rank-0.pb.gz", &job) == 0;
    if (stat(DEFAULT_PROFILE_PATH, &single) != 0)
        return has_job ? DEFAULT_JOB_FOLDER : NULL;
    return has_job && job.st_mtime > single.st_mtime ? DEFAULT_JOB_FOLDER : DEFAULT_PROFILE_PATH;
}

struct profile *profile_load(char *const *operands, size_t count,
                             const struct load_options *options, struct error *error)
{
    AUTO_PROGRESS struct progress *progress = progress_begin("reading");
    CLEANUP(inputs_deinit) struct inputs inputs = { 0 };
    strtab_init(&inputs.named);
    const char *fallback = count ? NULL : default_operand();
    if (!count && !fallback) {
        error_format(error, "%s: %s; name a profile, or make one with `auger record -- COMMAND`",
                     DEFAULT_PROFILE_PATH, strerror(errno));
        return NULL;
    }
    for (size_t i = 0; i < MAX(count, 1); i++)
        if (!add_operand(&inputs, count ? operands[i] : fallback, error))
            return NULL;
    struct profile *profile = read_inputs(&inputs, error);
    if (!profile ||
        !name_addresses(profile, options ? options : &(struct load_options){ 0 }, error)) {
        profile_destroy(profile);
        return NULL;
    }
    bool is_one_named_file = inputs.paths.len == 1 && inputs.named.texts.len > 1;
    if (!is_one_named_file)
        warn_of_missing_ranks(profile);
    demangle_names(profile);
    heap_dump_finish(profile);
    profile_prepare_for_queries(profile);
    return profile;
}
