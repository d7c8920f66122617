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
        char letter = at[0] == '%' && at[1] && strchr("rhp%", at[1]) ? *++at : '\0';
        distinct |= letter == 'r' || letter == 'p';
        if (letter == 'r')
            buffer_printf(out, "%" PRIu32, job.rank);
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

bool output_name_init(struct output_name *name, const char *pattern, struct job_place job,
                      struct error *error)
{
    *name = (struct output_name){ 0 };
    if (!pattern)
        pattern = job.is_shared ? DEFAULT_JOB_FOLDER : DEFAULT_PROFILE_PATH;
    AUTO_VEC buffer path = { 0 };
    bool distinct = expand(&path, pattern, job);
    if (is_folder(buffer_text(&path)) && vec_last(&path) != '/')
        buffer_add_byte(&path, '/');
    bool names_folder = path.len && vec_last(&path) == '/';
    bool may_be_new = names_folder || (job.is_shared && path.len) || strchr(pattern, '%');
    if (may_be_new && !output_make_folders(buffer_text(&path), error))
        return false;
    if (names_folder) {
        name->whole_job = xstrdup(buffer_text(&path));
        // A second run replaces the files of the first, rank by rank.
        expand(&path, job.has_rank ? "rank-%r.pb.gz" : "%h-%p.pb.gz", job);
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
