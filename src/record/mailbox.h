// Passes notes from the tracker's thread to the builder's.
#pragma once

#include "base/buffer.h"

#include <pthread.h>

struct mailbox {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    buffer notes;
    bool closed;
};

void mailbox_init(struct mailbox *mailbox);
void mailbox_deinit(struct mailbox *mailbox);

// Moves `notes` in. Waits while the builder is very far behind.
void mailbox_send(struct mailbox *mailbox, buffer *notes);
void mailbox_close(struct mailbox *mailbox);
// Replaces `notes` with what has come by `deadline_ns`, or sooner if much has. Returns false when
// these are the last.
bool mailbox_receive(struct mailbox *mailbox, int64_t deadline_ns, buffer *notes);
