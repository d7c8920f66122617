// Windows calls the handler on a thread of its own, for Ctrl-C, Ctrl-Break and a closing console.
#include "os/interrupt.h"

#include "os/file.h"
#include "os/thread.h"
#include "os/waker.h"
#include "os/windows/win32.h"

#include <stdatomic.h>

static atomic_int catcher = -1;
static atomic_bool is_pending, is_postponing;

static BOOL WINAPI on_request(DWORD kind)
{
    bool is_key = kind == CTRL_C_EVENT || kind == CTRL_BREAK_EVENT;
    if (catcher < 0 && !(is_postponing && is_key))
        return FALSE;
    is_pending = true;
    waker_signal(catcher);
    // For any other kind, returning would end the process at once. It has some seconds this way.
    if (!is_key)
        Sleep(INFINITE);
    return TRUE;
}

static void install_handler(void)
{
    SetConsoleCtrlHandler(on_request, FALSE);
    SetConsoleCtrlHandler(on_request, TRUE);
}

int interrupt_catch(void)
{
    catcher = waker_create();
    install_handler();
    return catcher;
}

// A pipe cannot be waited for, only read.
static void *read_to_end(void *lifeline)
{
    char ignored[256];
    for (DWORD got; ReadFile(lifeline, ignored, sizeof ignored, &got, NULL) && got;)
        continue;
    return NULL;
}

void interrupt_wait(int caught, int lifeline)
{
    HANDLE awaited[2];
    DWORD count = 0;
    if (caught >= 0)
        awaited[count++] = waker_event(caught);
    if (lifeline >= 0)
        awaited[count++] = pthread_gethandle(
            thread_start("auger-lifeline", read_to_end, handle_of_descriptor(lifeline)));
    WaitForMultipleObjects(count, awaited, FALSE, INFINITE);
}

void interrupt_discard(int caught)
{
    catcher = -1;
    is_pending = false;
    close_pointee(&caught);
}

bool interrupt_is_pending(void)
{
    return is_pending;
}

void interrupt_postpone(void)
{
    is_postponing = true;
    install_handler();
}

void interrupt_allow(void)
{
    is_postponing = false;
    if (is_pending && catcher < 0)
        exit((int)STATUS_CONTROL_C_EXIT);
}
