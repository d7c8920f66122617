#include "os/progress.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/console.h"
#include "os/thread.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_DRAW_NS NS_PER_S
#define REFRESH_NS (200 * NS_PER_MS)

// There is one terminal, so there is one of these.
static struct progress {
    atomic_bool is_taken;
    const char *doing;
    buffer detail;
    atomic_size_t done, total;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_ended;
} shown = { .lock = PTHREAD_MUTEX_INITIALIZER };

// Returns the line's width, which is no less than that of the last one.
static int draw(struct progress *progress, int64_t elapsed_ns, int last_width)
{
    char files[64] = "";
    if (progress->total > 1)
        snprintf(files, sizeof files, ", %zu of %zu files", progress->done, progress->total);
    AUTO_FREE char *line =
        xasprintf("auger: %s%s (%d s)",
                  progress->detail.len ? buffer_text(&progress->detail) : progress->doing,
                  progress->detail.len ? "" : files, (int)(elapsed_ns / NS_PER_S));
    return fprintf(stderr, "\r%-*s", last_width, line) - 1;
}

static void *show(void *argument)
{
    struct progress *progress = argument;
    int width = 0;
    int64_t start_ns = monotonic_ns(), next_ns = start_ns + FIRST_DRAW_NS;
    pthread_mutex_lock(&progress->lock);
    while (!progress->has_ended) {
        if (condition_wait_until(&progress->changed, &progress->lock, next_ns))
            continue;
        if (console_is_in_foreground(STDERR_FILENO))
            width = draw(progress, monotonic_ns() - start_ns, width);
        next_ns = monotonic_ns() + REFRESH_NS;
    }
    pthread_mutex_unlock(&progress->lock);
    if (width > 0)
        fprintf(stderr, "\r%*s\r", width, "");
    return NULL;
}

struct progress *progress_begin(const char *doing)
{
    if (!console_is_terminal(STDERR_FILENO) || atomic_exchange(&shown.is_taken, true))
        return NULL;
    shown.doing = doing;
    shown.done = shown.total = 0;
    shown.has_ended = false;
    condition_init(&shown.changed);
    shown.thread = thread_start("auger-progress", show, &shown);
    return &shown;
}

void progress_end(struct progress **progress)
{
    struct progress *step = *progress;
    if (!step)
        return;
    *progress = NULL;
    pthread_mutex_lock(&step->lock);
    step->has_ended = true;
    pthread_cond_signal(&step->changed);
    pthread_mutex_unlock(&step->lock);
    pthread_join(step->thread, NULL);
    pthread_cond_destroy(&step->changed);
    step->is_taken = false;
}

void progress_count_file(size_t total)
{
    shown.total = total;
    shown.done++;
}

void progress_set_detail(const char *text)
{
    pthread_mutex_lock(&shown.lock);
    vec_free(&shown.detail);
    if (text)
        text_add_printable(&shown.detail, text);
    pthread_mutex_unlock(&shown.lock);
}
