// The category that a blocked thread has by its system call alone.
#pragma once

#include "capture/thread_probe.h"
#include "profile/vocabulary.h"

static inline const char *wait_kind_category(enum wait_kind kind)
{
    static const char *const categories[] = {
        [WAIT_OTHER] = CATEGORY_WAIT_OTHER,  [WAIT_SLEEP] = CATEGORY_WAIT_SLEEP,
        [WAIT_LOCK] = CATEGORY_WAIT_LOCK,    [WAIT_EVENTS] = CATEGORY_WAIT_IO,
        [WAIT_TRANSFER] = CATEGORY_WAIT_IO,  [WAIT_PROCESS] = CATEGORY_WAIT_CHILD,
        [WAIT_SIGNAL] = CATEGORY_WAIT_SLEEP, [WAIT_IN_KERNEL_WORKER] = CATEGORY_IDLE,
    };
    return categories[kind];
}

// A main thread that waits for its workers is what the user waits for.
static inline bool wait_may_be_idle(enum wait_kind kind, uint32_t pid, uint32_t tid)
{
    return tid != pid &&
           (kind == WAIT_LOCK || kind == WAIT_EVENTS || kind == WAIT_SIGNAL || kind == WAIT_OTHER);
}
