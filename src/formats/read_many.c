// Each thread merges a batch of files by itself, which removes what they share. The batches are
// added to the result in their order, by one thread at a time, while the others read on.
#include "formats/read_many.h"

#include "formats/read.h"
#include "os/progress.h"
#include "os/system.h"
#include "os/thread.h"
#include "profile/merge.h"

enum {
    LARGEST_BATCH = 16,
    FEWEST_BATCHES = 32,
    MOST_THREADS = 64,
    SPARE_BATCHES = 6, // that may wait for their turn, beside one for each thread
    MOST_FILES_NAMED = 20
};

static const struct finding_kind UNFINISHED = {
    FINDING_UNFINISHED, SEVERITY_WARNING,
    "{subject} is an unfinished recording: it still runs, or its recorder was killed. What it "
    "holds is used."
};

static const struct finding_kind FILE_LEFT_OUT = { FINDING_FILE_LEFT_OUT, SEVERITY_WARNING,
                                                   "Left out {detail}." };

static const struct finding_kind MORE_LEFT_OUT = {
    "more-files-left-out", SEVERITY_WARNING, "Left out {0} more files that could not be read."
};

// Files merged so far.
struct sum {
    struct profile *profile;
    const char *first_path;
    string_vec skipped; // why, for each file
    bool failed;
    struct error error;
};

struct job {
    const struct input_file *files;
    size_t count, batch_size;

    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t next_unclaimed, turn; // both are the first file of a batch
    size_t most_ahead;           // how far the one may be past the other
    struct sum **finished;       // by a batch's first file, until its turn
    bool stopped;
    struct sum total; // belongs to the thread that took the batch whose turn it is
};

// Takes over the profile.
static void add_profile(struct sum *sum, struct profile *profile, const char *path)
{
    if (!sum->profile) {
        sum->profile = profile;
        sum->first_path = path;
        return;
    }
    sum->failed = !profile_merge(sum->profile, profile, &sum->error);
    if (sum->failed)
        error_add_context(&sum->error, "cannot merge %s with %s", sum->first_path, path);
    profile_destroy(profile);
}

static void add_file(struct sum *sum, const struct input_file *file)
{
    struct read_options options = { file->unwinder, .is_only_merged = sum->profile };
    struct profile *profile = format_read_file_with(file->path, options, &sum->error);
    // What was merged or exported from an unfinished recording has the finding already.
    if (profile && profile_is_unfinished(profile) &&
        !profile_find_finding(profile, FINDING_UNFINISHED))
        profile_add_finding(
            profile, (struct finding){ &UNFINISHED, .subject = format_input_name(file->path) });
    if (profile)
        add_profile(sum, profile, file->path);
    else if (file->optional)
        vec_push(&sum->skipped, xstrdup(sum->error.message));
    else
        sum->failed = true;
}

// Takes over what the batch holds.
static void add_batch(struct sum *total, struct sum *batch)
{
    vec_append(&total->skipped, batch->skipped.items, batch->skipped.len);
    vec_free(&batch->skipped);
    if (batch->failed && !total->failed) {
        total->failed = true;
        total->error = batch->error;
    }
    if (batch->profile && !total->failed)
        add_profile(total, batch->profile, batch->first_path);
    else
        profile_destroy(batch->profile);
}

static bool claim_batch(struct job *job, size_t *first)
{
    pthread_mutex_lock(&job->lock);
    while (job->next_unclaimed - job->turn >= job->most_ahead)
        pthread_cond_wait(&job->turn_changed, &job->lock);
    *first = job->next_unclaimed;
    bool claimed = !job->stopped && *first < job->count;
    job->next_unclaimed += claimed ? job->batch_size : 0;
    pthread_mutex_unlock(&job->lock);
    return claimed;
}

static void hand_in_batch(struct job *job, size_t first, struct sum *batch)
{
    pthread_mutex_lock(&job->lock);
    job->finished[first] = xmemdup(batch, sizeof *batch);
    while (job->turn < job->count && job->finished[job->turn]) {
        AUTO_FREE struct sum *next = job->finished[job->turn];
        job->finished[job->turn] = NULL;
        pthread_mutex_unlock(&job->lock);

        add_batch(&job->total, next);

        pthread_mutex_lock(&job->lock);
        job->stopped = job->total.failed;
        job->turn += job->batch_size;
        pthread_cond_broadcast(&job->turn_changed);
    }
    pthread_mutex_unlock(&job->lock);
}

static void *work(void *argument)
{
    struct job *job = argument;
    for (size_t first; claim_batch(job, &first);) {
        struct sum batch = { 0 };
        for (size_t i = first; i < MIN(first + job->batch_size, job->count) && !batch.failed; i++) {
            add_file(&batch, &job->files[i]);
            if (i == first && batch.profile)
                timeline_expect_more(&batch.profile->timeline, job->batch_size - 1);
            progress_count_file(job->count);
        }
        hand_in_batch(job, first, &batch);
    }
    return NULL;
}

static void run_job(struct job *job)
{
    if (job->batch_size > 1)
        allocator_keep_freed_memory();
    pthread_t helpers[MOST_THREADS];
    size_t wanted = MIN(MIN(thread_usable_cores(), MOST_THREADS), job->count / job->batch_size),
           started = 0;
    job->most_ahead = (wanted + SPARE_BATCHES) * job->batch_size;
    job->finished = xcalloc(job->count, sizeof(struct sum *));
    while (started + 1 < wanted && thread_try_start("auger-read", work, job, &helpers[started]))
        started++;
    work(job);
    while (started)
        pthread_join(helpers[--started], NULL);
    free(job->finished);
}

static void report_skipped(struct sum *total)
{
    for (size_t i = 0; i < MIN(total->skipped.len, MOST_FILES_NAMED); i++)
        profile_add_finding(total->profile,
                            (struct finding){ &FILE_LEFT_OUT, .detail = total->skipped.items[i] });
    if (total->skipped.len > MOST_FILES_NAMED)
        profile_add_finding(
            total->profile,
            (struct finding){ &MORE_LEFT_OUT,
                              .amounts = { (int64_t)total->skipped.len - MOST_FILES_NAMED } });
}

struct profile *format_read_many(const struct input_file *files, size_t count, struct error *error)
{
    struct job job = {
        .files = files,
        .count = count,
        .batch_size = MIN(count / FEWEST_BATCHES + 1, LARGEST_BATCH),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_changed = PTHREAD_COND_INITIALIZER,
    };
    run_job(&job);
    struct sum *total = &job.total;
    if (total->failed) {
        *error = total->error;
        profile_destroy(total->profile);
        total->profile = NULL;
    } else if (total->profile) {
        report_skipped(total);
    } else {
        error_format(error, "found no readable profile; %s",
                     total->skipped.len ? total->skipped.items[0] : "no file was given");
    }
    string_vec_free(&total->skipped);
    return total->profile;
}
