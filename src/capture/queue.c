#include "capture/queue.h"

#include "base/buffer.h"
#include "os/clock.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    CHUNK_SIZE = 512 << 10,
    FEWEST_SPARE_CHUNKS = 12,
    BYTES_PER_DOUBLING = QUEUE_SAMPLE_LIMIT / 16, // of the stride
};
#define LONGEST_SILENCE_NS (20 * NS_PER_MS)

struct chunk {
    size_t used, capacity;
    size_t switch_count;
    uint8_t data[];
};
typedef VEC(struct chunk *) chunk_vec;

struct queued {
    const struct event *event;
    size_t order; // of arrival, which breaks ties
};

struct event_queue {
    // The draining thread's.
    chunk_vec filling;
    size_t switches_added;
    uint64_t dropped_samples, dropped_switches, dropped_others; // since the last publishing
    int64_t gap_start_ns, gap_end_ns;                           // of the dropped switches
    int64_t woke_at_ns;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    chunk_vec ready, spare;
    int64_t horizon_ns;
    bool signalled, closed;
    atomic_size_t bytes; // in chunks that are not spare
    atomic_size_t switches_handled;

    // The handling thread's. `early` holds copies of the events that lay past the last horizon.
    chunk_vec taken;
    VEC(struct queued) sorted;
    VEC(const struct event *) batch;
    buffer early, earlier;
    bool finished;
};

struct event_queue *event_queue_create(void)
{
    struct event_queue *queue = xcalloc(1, sizeof *queue);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    return queue;
}

static void free_chunks(chunk_vec *chunks)
{
    vec_for_each (chunk, chunks)
        free(*chunk);
    vec_free(chunks);
}

void event_queue_destroy(struct event_queue *queue)
{
    free_chunks(&queue->filling);
    free_chunks(&queue->ready);
    free_chunks(&queue->spare);
    free_chunks(&queue->taken);
    vec_free(&queue->sorted);
    vec_free(&queue->batch);
    vec_free(&queue->early);
    vec_free(&queue->earlier);
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->changed);
    free(queue);
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static size_t waiting_switches(const struct event_queue *queue)
{
    return queue->switches_added -
           atomic_load_explicit(&queue->switches_handled, memory_order_relaxed);
}

// Whether the events other than switches take more than `limit` bytes.
static bool exceeds(const struct event_queue *queue, size_t limit)
{
    size_t bytes = atomic_load_explicit(&queue->bytes, memory_order_relaxed);
    return bytes > limit && bytes - limit > waiting_switches(queue) * sizeof(struct switch_event);
}

bool event_queue_is_congested(const struct event_queue *queue)
{
    return exceeds(queue, QUEUE_SAMPLE_LIMIT / 2);
}

uint32_t event_queue_stride(const struct event_queue *queue)
{
    uint32_t stride = 1;
    for (size_t limit = QUEUE_SAMPLE_LIMIT / 2; limit < QUEUE_SAMPLE_LIMIT && exceeds(queue, limit);
         limit += BYTES_PER_DOUBLING)
        stride *= 2;
    return stride;
}

// Goes on with the last published chunk if it has not been taken, so that a slow handler's
// backlog is not mostly empty space.
static struct chunk *chunk_with_room(struct event_queue *queue, size_t size)
{
    struct chunk *chunk = NULL;
    pthread_mutex_lock(&queue->lock);
    bool reopened = !queue->filling.len && queue->ready.len > 1 &&
                    vec_last(&queue->ready)->capacity - vec_last(&queue->ready)->used >= size;
    if (reopened) {
        chunk = queue->ready.items[--queue->ready.len];
        queue->horizon_ns = 0; // until the chunk is back, earlier events may be missing
    } else if (queue->spare.len && size <= CHUNK_SIZE) {
        chunk = queue->spare.items[--queue->spare.len];
    }
    pthread_mutex_unlock(&queue->lock);
    if (!chunk) {
        chunk = xmalloc(sizeof *chunk + MAX(size, CHUNK_SIZE));
        *chunk = (struct chunk){ .capacity = MAX(size, CHUNK_SIZE) };
    }
    if (!reopened)
        queue->bytes += chunk->capacity;
    vec_push(&queue->filling, chunk);
    return chunk;
}

void *event_queue_add(struct event_queue *queue, enum event_kind kind, size_t size)
{
    bool is_sample =
        kind == EVENT_SAMPLE || kind == EVENT_KERNEL_CLUE || kind == EVENT_COUNTER_SAMPLE;
    if (exceeds(queue, is_sample ? QUEUE_SAMPLE_LIMIT : QUEUE_LIMIT)) {
        ++*(is_sample ? &queue->dropped_samples : &queue->dropped_others);
        return NULL;
    }
    return event_queue_keep(queue, kind, size);
}

struct switch_event *event_queue_add_switch(struct event_queue *queue, int64_t time_ns)
{
    if (waiting_switches(queue) >= QUEUE_MOST_SWITCHES) {
        bool is_first = !queue->dropped_switches++;
        queue->gap_start_ns = is_first ? time_ns : MIN(queue->gap_start_ns, time_ns);
        queue->gap_end_ns = is_first ? time_ns : MAX(queue->gap_end_ns, time_ns);
        return NULL;
    }
    struct switch_event *change = event_queue_keep(queue, EVENT_SWITCH, sizeof *change);
    change->event.time_ns = time_ns;
    vec_last(&queue->filling)->switch_count++;
    queue->switches_added++;
    return change;
}

void *event_queue_keep(struct event_queue *queue, enum event_kind kind, size_t size)
{
    struct chunk *chunk = queue->filling.len ? vec_last(&queue->filling) : NULL;
    if (!chunk || chunk->capacity - chunk->used < padded(size))
        chunk = chunk_with_room(queue, padded(size));
    struct event *event = (struct event *)(chunk->data + chunk->used);
    chunk->used += padded(size);
    *event = (struct event){ .kind = kind, .size = (uint32_t)size };
    return event;
}

static void add_loss(struct event_queue *queue, int64_t time_ns, struct lost_event fields)
{
    struct lost_event *lost = event_queue_keep(queue, EVENT_LOST, sizeof *lost);
    fields.event = lost->event;
    fields.event.time_ns = time_ns;
    *lost = fields;
}

static void report_drops(struct event_queue *queue, int64_t horizon_ns)
{
    if (queue->dropped_samples)
        add_loss(queue, horizon_ns,
                 (struct lost_event){ .count = queue->dropped_samples, .only_samples = true });
    if (queue->dropped_others)
        add_loss(queue, horizon_ns, (struct lost_event){ .count = queue->dropped_others });
    // Both ends of the gap are marked, as when the kernel's ring overflows. No thread's state is
    // known from the first on, and it is worth asking for again after the second.
    if (queue->dropped_switches) {
        add_loss(
            queue, queue->gap_start_ns,
            (struct lost_event){ .count = queue->dropped_switches, .until_ns = queue->gap_end_ns });
        add_loss(queue, queue->gap_end_ns, (struct lost_event){ 0 });
    }
    queue->dropped_samples = queue->dropped_others = queue->dropped_switches = 0;
}

bool event_queue_publish(struct event_queue *queue, int64_t horizon_ns)
{
    report_drops(queue, horizon_ns);
    bool wake = queue->filling.len || horizon_ns - queue->woke_at_ns >= LONGEST_SILENCE_NS;
    pthread_mutex_lock(&queue->lock);
    vec_append(&queue->ready, queue->filling.items, queue->filling.len);
    queue->horizon_ns = horizon_ns;
    queue->signalled |= wake;
    pthread_mutex_unlock(&queue->lock);
    queue->filling.len = 0;
    if (wake)
        queue->woke_at_ns = horizon_ns;
    return wake;
}

void event_queue_wake(struct event_queue *queue)
{
    pthread_cond_signal(&queue->changed);
}

void event_queue_close(struct event_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closed = queue->signalled = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}

// Returns the last batch's chunks, and waits for new ones.
static int64_t exchange_chunks(struct event_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    vec_for_each (chunk, &queue->taken) {
        queue->bytes -= (*chunk)->capacity;
        queue->switches_handled += (*chunk)->switch_count;
        (*chunk)->used = (*chunk)->switch_count = 0;
        vec_push(&queue->spare, *chunk);
    }
    // New memory costs more to touch than to fill, so enough is kept for batches like the last.
    while (queue->spare.len > FEWEST_SPARE_CHUNKS + 2 * queue->taken.len)
        free(queue->spare.items[--queue->spare.len]);
    while (!queue->signalled || (!queue->horizon_ns && !queue->closed))
        pthread_cond_wait(&queue->changed, &queue->lock);
    queue->taken.len = 0;
    vec_append(&queue->taken, queue->ready.items, queue->ready.len);
    queue->ready.len = 0;
    queue->signalled = false;
    queue->finished = queue->closed;
    int64_t horizon_ns = queue->horizon_ns;
    pthread_mutex_unlock(&queue->lock);
    return horizon_ns;
}

static void collect(struct event_queue *queue, const uint8_t *data, size_t size, int64_t horizon_ns)
{
    for (size_t at = 0; at < size;) {
        const struct event *event = (const struct event *)(data + at);
        // A time far in the future comes from memory that the program has overwritten. Holding
        // the event back until then would keep it for ever.
        if (queue->finished || event->time_ns <= horizon_ns ||
            event->time_ns - NS_PER_S > horizon_ns)
            vec_push(&queue->sorted, (struct queued){ event, queue->sorted.len });
        else
            vec_append(&queue->early, data + at, padded(event->size));
        at += padded(event->size);
    }
}

static int compare_queued(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;
    return a->event->time_ns != b->event->time_ns ? COMPARE(a->event->time_ns, b->event->time_ns)
                                                  : COMPARE(a->order, b->order);
}

bool event_queue_next(struct event_queue *queue, struct event_batch *batch)
{
    if (queue->finished)
        return false;
    int64_t horizon_ns = exchange_chunks(queue);
    buffer emptied = queue->earlier;
    queue->earlier = queue->early;
    queue->early = emptied;
    queue->early.len = queue->sorted.len = queue->batch.len = 0;
    collect(queue, queue->earlier.items, queue->earlier.len, horizon_ns);
    vec_for_each (chunk, &queue->taken)
        collect(queue, (*chunk)->data, (*chunk)->used, horizon_ns);
    vec_sort(&queue->sorted, compare_queued);
    vec_for_each (queued, &queue->sorted)
        vec_push(&queue->batch, queued->event);
    *batch = (struct event_batch){ queue->batch.items, queue->batch.len, horizon_ns };
    return true;
}
