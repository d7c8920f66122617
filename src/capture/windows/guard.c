#include "capture/windows/guard.h"

#include "capture/windows/process.h"
#include "os/path.h"

#include <stdatomic.h>
#include <stdio.h>

#define GUARD_OPTION "--guard-threads-of"

enum {
    START_TIMEOUT_MS = 30000
};

// The thread's id is in the low half, and the others' count in the high one.
typedef _Atomic uint64_t held_thread;

static HANDLE guard, section;
static held_thread *held;

void guard_hold(uint32_t tid, uint32_t others)
{
    *held = (uint64_t)others << 32 | tid;
}

void guard_release(void)
{
    *held = 0;
}

static void resume_if_left(uint64_t left)
{
    AUTO_HANDLE HANDLE thread = OpenThread(THREAD_SUSPEND_RESUME, FALSE, (uint32_t)left);
    // Only another suspension tells the count.
    DWORD count = SuspendThread(thread);
    if (count == (DWORD)-1)
        return;
    ResumeThread(thread);
    if (count > left >> 32)
        ResumeThread(thread);
}

static HANDLE take_handle(HANDLE owner, const char *number)
{
    HANDLE own = NULL;
    DuplicateHandle(owner, (HANDLE)strtoull(number, NULL, 10), GetCurrentProcess(), &own, 0, FALSE,
                    DUPLICATE_SAME_ACCESS);
    return own;
}

// It runs before main, so that any program that can suspend threads can also be its own guard.
__attribute__((constructor)) static void run_if_guard(void)
{
    char pid[24], page[24], ready[24];
    if (sscanf(GetCommandLineA(), "auger " GUARD_OPTION " %23s %23s %23s", pid, page, ready) != 3)
        return;
    HANDLE recorder = OpenProcess(SYNCHRONIZE | PROCESS_DUP_HANDLE, FALSE, strtoul(pid, NULL, 10));
    held = MapViewOfFile(take_handle(recorder, page), FILE_MAP_READ, 0, 0, sizeof *held);
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
    if (!held || !SetEvent(take_handle(recorder, ready)))
        ExitProcess(1);
    WaitForSingleObject(recorder, INFINITE);
    uint64_t left = *held;
    if (left)
        resume_if_left(left);
    ExitProcess(0);
}

static HANDLE start_guard(HANDLE ready)
{
    AUTO_FREE char *path = path_of_own_program();
    AUTO_FREE char *text = xasprintf("auger " GUARD_OPTION " %lu %zu %zu", GetCurrentProcessId(),
                                     (size_t)section, (size_t)ready);
    AUTO_FREE wchar_t *program = wide_path(path ?: ""), *line = wide_from_utf8(text);
    STARTUPINFOW startup = { .cb = sizeof startup };
    PROCESS_INFORMATION started;
    // A terminal or a scheduler may end all of its job at once.
    if (!CreateProcessW(program, line, NULL, NULL, FALSE,
                        DETACHED_PROCESS | CREATE_BREAKAWAY_FROM_JOB, NULL, NULL, &startup,
                        &started) &&
        !CreateProcessW(program, line, NULL, NULL, FALSE, DETACHED_PROCESS, NULL, NULL, &startup,
                        &started))
        return NULL;
    CloseHandle(started.hThread);
    return started.hProcess;
}

bool guard_ensure(struct error *error)
{
    if (guard && !has_ended(guard))
        return true;
    close_handle_pointee(&guard);
    if (!held) {
        section =
            CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, sizeof *held, NULL);
        held = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, sizeof *held);
    }
    AUTO_HANDLE HANDLE ready = CreateEventW(NULL, TRUE, FALSE, NULL);
    guard = held ? start_guard(ready) : NULL;
    if (guard && WaitForMultipleObjects(2, (HANDLE[]){ ready, guard }, FALSE, START_TIMEOUT_MS) ==
                     WAIT_OBJECT_0)
        return true;
    if (guard)
        TerminateProcess(guard, 1);
    close_handle_pointee(&guard);
    guard = NULL;
    return error_set(error, "Auger cannot start a second copy of itself, which guards the threads "
                            "that it suspends; allow auger.exe in your security software");
}
