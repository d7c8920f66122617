#include "report/load.h"

#include "base/text.h"
#include "formats/heap_dump.h"
#include "formats/read_many.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct inputs {
    string_vec paths;
    struct strtab named; // the paths that the user gave, as opposed to those found in folders
    string_vec notes;
};

static void inputs_deinit(struct inputs *inputs)
{
    string_vec_free(&inputs->paths);
    strtab_deinit(&inputs->named);
    string_vec_free(&inputs->notes);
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
    heap_dump_keep_latest(&inputs->paths, &inputs->notes);
    AUTO_VEC VEC(struct input_file) files = { 0 };
    vec_for_each (path, &inputs->paths)
        vec_push(&files, (struct input_file){
                             *path, .optional = **path && !strtab_find(&inputs->named, *path) });
    struct profile *profile = format_read_many(files.items, files.len, error);
    for (size_t i = 0; profile && i < inputs->notes.len; i++)
        profile_warn(profile, "%s", inputs->notes.items[i]);
    return profile;
}

struct profile *profile_load(char *const *operands, size_t count,
                             const struct load_options *options __attribute__((unused)),
                             struct error *error)
{
    CLEANUP(inputs_deinit) struct inputs inputs = { 0 };
    strtab_init(&inputs.named);
    if (!count && access(DEFAULT_PROFILE_PATH, F_OK) != 0) {
        error_format(error, "%s: %s; name a profile, or make one with `auger record -- COMMAND`",
                     DEFAULT_PROFILE_PATH, strerror(errno));
        return NULL;
    }
    for (size_t i = 0; i < MAX(count, 1); i++)
        if (!add_operand(&inputs, count ? operands[i] : DEFAULT_PROFILE_PATH, error))
            return NULL;
    struct profile *profile = read_inputs(&inputs, error);
    if (profile)
        heap_dump_finish(profile);
    return profile;
}
