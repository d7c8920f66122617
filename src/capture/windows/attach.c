// The sampler finds a running process's threads as it does a command's, and reports them as events.
#include "capture/attach.h"

#include "capture/windows/process.h"
#include "capture/windows/sampler.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/interrupt.h"
#include "os/thread.h"

struct attachment {
    HANDLE process;
    int interrupts;
    bool is_controlled;
    struct source *sampler;
    size_t refused_processes;
};

struct attachment *attachment_create(uint32_t pid, bool is_controlled, struct error *error)
{
    HANDLE process = process_open_named(pid, error);
    if (!process)
        return NULL;
    struct attachment *attachment = xmalloc(sizeof *attachment);
    *attachment = (struct attachment){ .process = process,
                                       .interrupts = interrupt_catch(),
                                       .is_controlled = is_controlled };
    return attachment;
}

void attachment_destroy(struct attachment *attachment)
{
    interrupt_discard(attachment->interrupts);
    CloseHandle(attachment->process);
    free(attachment);
}

bool attachment_follow(struct attachment *attachment, const struct engine *engine,
                       struct error *error)
{
    (void)error;
    attachment->sampler = engine->source;
    return true;
}

void attachment_start(struct attachment *attachment)
{
    attachment->refused_processes =
        sampler_start(attachment->sampler, NULL, handle_copy(attachment->process));
}

void attachment_list(const struct attachment *attachment, struct attached_threads *found)
{
    *found = (struct attached_threads){ .refused_processes = attachment->refused_processes };
}

// A pipe cannot be waited for, only read.
static void *read_input_to_end(void *unused)
{
    char ignored[256];
    for (DWORD got;
         ReadFile(GetStdHandle(STD_INPUT_HANDLE), ignored, sizeof ignored, &got, NULL) && got;)
        continue;
    return unused;
}

void attachment_wait(struct attachment *attachment, int64_t deadline_ns)
{
    static const char ready[] = "recording\n";
    HANDLE awaited[3] = { attachment->process, waker_event(attachment->interrupts) };
    if (attachment->is_controlled) {
        file_write_fd(STDOUT_FILENO, ready, strlen(ready));
        awaited[2] = pthread_gethandle(thread_start("auger-input", read_input_to_end, NULL));
    }
    int64_t left_ms;
    do
        left_ms = deadline_ns ? (deadline_ns - monotonic_ns()) / NS_PER_MS + 1 : INT32_MAX;
    while (left_ms > 0 && WaitForMultipleObjects(awaited[2] ? 3 : 2, awaited, FALSE,
                                                 (DWORD)MIN(left_ms, INT32_MAX)) == WAIT_TIMEOUT);
}
