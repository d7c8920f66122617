#include "record/mailbox.h"

#include "os/thread.h"

enum {
    WORTH_WAKING_BYTES = 1 << 20,
    MOST_BYTES = 16 << 20
};

void mailbox_init(struct mailbox *mailbox)
{
    *mailbox = (struct mailbox){ .lock = PTHREAD_MUTEX_INITIALIZER };
    condition_init(&mailbox->changed);
}

void mailbox_deinit(struct mailbox *mailbox)
{
    pthread_mutex_destroy(&mailbox->lock);
    pthread_cond_destroy(&mailbox->changed);
    vec_free(&mailbox->notes);
}

void mailbox_send(struct mailbox *mailbox, buffer *notes)
{
    pthread_mutex_lock(&mailbox->lock);
    while (mailbox->notes.len > MOST_BYTES)
        pthread_cond_wait(&mailbox->changed, &mailbox->lock);
    buffer_add(&mailbox->notes, notes->items, notes->len);
    if (mailbox->notes.len >= WORTH_WAKING_BYTES)
        pthread_cond_broadcast(&mailbox->changed);
    pthread_mutex_unlock(&mailbox->lock);
    notes->len = 0;
}

void mailbox_close(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    mailbox->closed = true;
    pthread_cond_broadcast(&mailbox->changed);
    pthread_mutex_unlock(&mailbox->lock);
}

bool mailbox_receive(struct mailbox *mailbox, int64_t deadline_ns, buffer *notes)
{
    pthread_mutex_lock(&mailbox->lock);
    while (!mailbox->closed && mailbox->notes.len < WORTH_WAKING_BYTES)
        if (!condition_wait_until(&mailbox->changed, &mailbox->lock, deadline_ns))
            break;
    buffer emptied = { notes->items, 0, notes->cap };
    *notes = mailbox->notes;
    mailbox->notes = emptied;
    bool open = !mailbox->closed;
    pthread_cond_broadcast(&mailbox->changed);
    pthread_mutex_unlock(&mailbox->lock);
    return open;
}
