#include "record/output.h"

#include "formats/pprof_write.h"
#include "os/claim.h"
#include "os/file.h"
#include "os/replace_file.h"
#include "record/output_name.h"

#include <errno.h>
#include <sys/stat.h>

// Each checkpoint repeats the stacks that it touched, so the file is rewritten whenever it has
// grown by this much and doubled. That costs a constant share of the time.
enum {
    LEAST_GROWTH = 8 << 20,
    // A stale file is rewritten at the next checkpoint, or if large, once in as many checkpoints as
    // it has of these.
    REWRITTEN_PER_CHECKPOINT = 256 << 10,
};

struct output {
    char *path;
    struct claim *claim;
    bool is_stream;
    int fd; // of the file that checkpoints are added to, or -1
    struct pprof_appender *appender;
    size_t size, rewritten_size;
    size_t appends; // since it was last rewritten
    bool is_stale;
};

static bool cannot_write(const char *path, struct error *error)
{
    const char *remedy = errno == ENOSPC || errno == EDQUOT || errno == EFBIG
                             ? "free some space, or choose another place with -o"
                             : "choose another place with -o";
    return error_set(error, "cannot write %s: %s; %s", path, strerror(errno), remedy);
}

struct output *output_create(const char *path, struct error *error)
{
    if (!replace_file_check(path)) {
        cannot_write(path, error);
        return NULL;
    }
    struct claim *claim = claim_take(path);
    if (!claim) {
        claim_refused(path, "-o", error);
        return NULL;
    }
    struct output *output = xcalloc(1, sizeof *output);
    *output = (struct output){
        .path = xstrdup(path), .claim = claim, .is_stream = path_is_stream(path), .fd = -1
    };
    return output;
}

static void stop_appending(struct output *output)
{
    close_pointee(&output->fd);
    output->fd = -1;
    if (output->appender)
        pprof_appender_destroy(output->appender);
    output->appender = NULL;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    stop_appending(output);
    claim_release(output->claim);
    free(output->path);
    free(output);
}

static bool rewrite(struct output *output, const struct profile *profile, struct error *error)
{
    struct pprof_appender *appender = pprof_appender_create();
    AUTO_VEC buffer member = { 0 };
    pprof_append(appender, profile, &member);
    int fd = replace_file(output->path, buffer_bytes(&member));
    if (fd < 0) {
        // Without room for a second copy, the old file may still take checkpoints.
        cannot_write(output->path, error);
        pprof_appender_destroy(appender);
        output->rewritten_size = output->size;
        return false;
    }
    claim_follow(output->claim, fd);
    stop_appending(output);
    output->appender = appender;
    output->fd = fd;
    output->size = output->rewritten_size = member.len;
    output->appends = 0;
    output->is_stale = false;
    return true;
}

static bool is_deleted(int fd)
{
    struct stat status;
    return fstat(fd, &status) != 0 || !status.st_nlink;
}

static bool append(struct output *output, const struct profile *profile, struct error *error)
{
    AUTO_VEC buffer member = { 0 };
    if (output->fd < 0 || is_deleted(output->fd) ||
        !pprof_append(output->appender, profile, &member))
        return rewrite(output, profile, error);
    if (file_write_fd(output->fd, member.items, member.len)) {
        output->size += member.len;
        output->appends++;
        return true;
    }
    cannot_write(output->path, error);
    // Other readers refuse a file that ends in half a checkpoint.
    (void)!ftruncate(output->fd, (off_t)output->size);
    stop_appending(output);
    return false;
}

void output_mark_stale(struct output *output)
{
    output->is_stale = true;
}

bool output_checkpoint(struct output *output, struct profile *profile, struct error *error)
{
    if (output->is_stream)
        return true;
    // The news goes out before anything slow is done.
    if (!append(output, profile, error))
        return false;
    int64_t slot_ns = profile->timeline.slot_ns;
    if (timeline_make_room_early(&profile->timeline) && profile->timeline.slot_ns == slot_ns)
        pprof_appender_keep_ticks(output->appender, &profile->timeline);
    bool overgrown = output->size > 2 * output->rewritten_size + LEAST_GROWTH;
    if (overgrown)
        return rewrite(output, profile, error);
    if (output->is_stale && output->appends * REWRITTEN_PER_CHECKPOINT >= output->rewritten_size) {
        // The checkpoint is in the file, so it is no failure if a second copy cannot be made.
        struct error ignored;
        output->appends = 0;
        rewrite(output, profile, &ignored);
    }
    return true;
}

static bool write_whole(struct output *output, const struct profile *profile, struct error *error)
{
    // The program may have removed the folder, as `make clean` does.
    if (!output_make_folders(output->path, error))
        return false;
    AUTO_VEC buffer content = { 0 };
    pprof_write(profile, &content);
    int fd = replace_file(output->path, buffer_bytes(&content));
    if (fd >= 0 && close(fd) == 0)
        return true;
    // There may be no room for a second copy, but room for one more checkpoint.
    cannot_write(output->path, error);
    struct error ignored;
    return output->fd >= 0 && append(output, profile, &ignored);
}

bool output_finish(struct output *output, const struct profile *profile, struct error *error)
{
    bool written = write_whole(output, profile, error);
    // With --duration, the recorder may outlive its recording by days.
    stop_appending(output);
    claim_release(output->claim);
    output->claim = NULL;
    return written;
}
