#include "record/output_name.h"

#include "base/text.h"
#include "os/path.h"
#include "os/replace_file.h"
#include "os/system.h"
#include "profile/vocabulary.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

// Returns whether the result differs between the ranks of a job.
static bool expand(buffer *out, const char *pattern, struct job_place job)
{
    bool distinct = false;
    AUTO_FREE char *host = system_host_name();
    for (const char *at = pattern; *at; at++) {
        char letter = at[0] == '%' && at[1] && strchr(job.is_in_array ? "arhp%" : "rhp%", at[1])
                          ? *++at
                          : '\0';
        distinct |= letter == 'r' || letter == 'p';
        if (letter == 'r')
            buffer_printf(out, "%" PRIu32, job.rank);
        else if (letter == 'a')
            buffer_printf(out, "%" PRIu32, job.task);
        else if (letter == 'h')
            buffer_add_text(out, host);
        else if (letter == 'p')
            buffer_printf(out, "%d", getpid());
        else
            buffer_add_byte(out, (uint8_t)*at);
    }
    return distinct;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool output_make_folders(const char *file, struct error *error)
{
    AUTO_FREE char *path = xstrdup(file);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!is_folder(path) && !path_make_folder(path) && errno != EEXIST)
            return error_set(error, "cannot make the folder %s: %s; choose another place with -o",
                             path, strerror(errno));
        *slash = '/';
    }
    return true;
}

// out.pb.gz becomes out.3.pb.gz.
static char *with_rank(const char *path, const char *rank)
{
    const char *base = path_basename(path);
    int stem = (int)(base - path) + (*base ? 1 + (int)strcspn(base + 1, ".") : 0);
    return xasprintf("%.*s.%s%s", stem, path, rank, path + stem);
}

// A second run replaces the files of the first, rank by rank.
static const char *name_in_folder(struct job_place job, bool is_default)
{
    if (job.is_in_array && job.has_rank && (job.is_shared || !is_default))
        return "task-%a-rank-%r.pb.gz";
    if (job.is_in_array && is_default)
        return "task-%a.pb.gz";
    return job.has_rank ? "rank-%r.pb.gz" : "%h-%p.pb.gz";
}

bool output_name_init(struct output_name *name, const char *pattern, struct job_place job,
                      struct error *error)
{
    *name = (struct output_name){ 0 };
    bool is_default = !pattern;
    if (is_default)
        pattern = job.is_shared || job.is_in_array ? DEFAULT_JOB_FOLDER : DEFAULT_PROFILE_PATH;
    AUTO_FREE char *with_slashes = path_with_slashes(pattern);
    AUTO_VEC buffer path = { 0 };
    bool distinct = expand(&path, with_slashes, job);
    if (is_folder(buffer_text(&path)) && vec_last(&path) != '/')
        buffer_add_byte(&path, '/');
    bool names_folder = path.len && vec_last(&path) == '/';
    bool may_be_new = names_folder || (job.is_shared && path.len) || strchr(pattern, '%');
    if (may_be_new && !output_make_folders(buffer_text(&path), error))
        return false;
    if (names_folder) {
        name->whole_job = job.is_in_array && job.is_shared
                              ? xasprintf("%stask-%" PRIu32 "-*", buffer_text(&path), job.task)
                              : xstrdup(buffer_text(&path));
        expand(&path, name_in_folder(job, is_default), job);
    } else if (job.is_shared && !distinct && !path_is_stream(buffer_text(&path))) {
        AUTO_FREE char *rank = xasprintf("%" PRIu32, job.rank);
        name->file = with_rank(buffer_text(&path), rank);
        name->whole_job = with_rank(buffer_text(&path), "*");
        return true;
    }
    name->file = xstrdup(buffer_text(&path));
    if (!name->whole_job)
        name->whole_job = xstrdup(name->file);
    return true;
}

void output_name_deinit(struct output_name *name)
{
    free(name->file);
    free(name->whole_job);
}
