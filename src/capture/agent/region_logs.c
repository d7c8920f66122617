#include "capture/agent/region_logs.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    MOST_OFFERS = 4096
};

struct region_logs {
    pthread_mutex_t lock;
    VEC(struct offer {
        uint64_t token;
        uint32_t pid;
        struct region_log *log;
    })
    offers;
    uint64_t last_token;
};

static struct region_log *map_log(int fd)
{
    // Without the seal, the process could make the recorder fault by shrinking the file.
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0 ||
        status.st_size != sizeof(struct region_log))
        return NULL;
    void *log = mmap(NULL, sizeof(struct region_log), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return log == MAP_FAILED ? NULL : log;
}

static void accept_offer(void *context, uint32_t pid, struct bytes request, int fd, buffer *reply)
{
    (void)request;
    struct region_logs *logs = context;
    pthread_mutex_lock(&logs->lock);
    struct region_log *log = logs->offers.len < MOST_OFFERS ? map_log(fd) : NULL;
    if (log) {
        vec_push(&logs->offers, (struct offer){ ++logs->last_token, pid, log });
        buffer_add(reply, &logs->last_token, sizeof logs->last_token);
    }
    pthread_mutex_unlock(&logs->lock);
}

struct region_logs *region_logs_create(struct agent_source *agents)
{
    struct region_logs *logs = xcalloc(1, sizeof *logs);
    pthread_mutex_init(&logs->lock, NULL);
    agent_source_serve(agents, REQUEST_REGION_LOG, accept_offer, logs);
    return logs;
}

void region_logs_destroy(struct region_logs *logs)
{
    vec_for_each (offer, &logs->offers)
        region_log_close(offer->log);
    vec_free(&logs->offers);
    pthread_mutex_destroy(&logs->lock);
    free(logs);
}

struct region_log *region_logs_take(struct region_logs *logs, uint32_t pid, uint64_t token)
{
    struct region_log *log = NULL;
    pthread_mutex_lock(&logs->lock);
    vec_for_each (offer, &logs->offers) {
        if (offer->token == token && offer->pid == pid) {
            log = offer->log;
            *offer = logs->offers.items[--logs->offers.len];
        }
    }
    pthread_mutex_unlock(&logs->lock);
    return log;
}

void region_log_close(struct region_log *log)
{
    // The process, or a child of it, may keep its mapping long after the recording.
    madvise(log->words, sizeof log->words, MADV_REMOVE);
    munmap(log, sizeof *log);
}

void region_log_release(struct region_log *log, uint64_t position, bool free_memory)
{
    if (free_memory)
        madvise(&log->words[(position - LOG_BLOCK_WORDS) % LOG_WORDS],
                LOG_BLOCK_WORDS * sizeof *log->words, MADV_REMOVE);
    atomic_store_explicit(&log->tail, position, memory_order_release);
}
