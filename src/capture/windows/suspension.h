// Copies a thread's registers and stack. This is the only place that stops a thread, and meanwhile
// it only finds the stack's end and copies: no allocation, no lock, no reading of code or symbols.
#pragma once

#include "capture/event.h"
#include "capture/windows/process.h"

// What is remembered of one thread, so that a copy needs no more system calls than it must.
struct thread_reader {
    HANDLE process, thread; // the caller's
    uint32_t real_tid;
    uint32_t suspend_count; // by the program itself, at the last copy
    struct stack_extent {
        uint64_t start, limit;
    } own_stack, other_stack; // the second is the last task's or fiber's
};

void thread_reader_init(struct thread_reader *reader, HANDLE process, HANDLE thread);
// `snapshot` has room for `most` bytes of stack after it. False when the thread is gone.
bool thread_reader_copy(struct thread_reader *reader, struct snapshot *snapshot, size_t most);
// The same, with room from the heap; NULL on failure.
struct snapshot *thread_reader_take(struct thread_reader *reader, size_t most);
