#include "capture/windows/system_calls.h"

#include "os/windows/win32.h"

#include <pthread.h>

enum {
    STUB_SIZE = 32,
    STUB_ALIGNMENT = 16,
    BEFORE_CALL = 20, // the bytes of a stub up to the end of its first call instruction
};
// mov %rcx,%r10; mov $NUMBER,%eax
#define STUB_START "\x4c\x8b\xd1\xb8"

// Events, mutexes, threads and processes are all awaited alike, so those waits have no kind.
static struct blocking_call {
    const char *name;
    enum wait_kind kind;
    bool may_compute;
    uint64_t stub;
} blocking[] = {
    { .name = "NtDelayExecution", WAIT_SLEEP },
    { .name = "NtWaitForAlertByThreadId", WAIT_LOCK },
    { .name = "NtWaitForKeyedEvent", WAIT_LOCK },
    { .name = "NtReleaseKeyedEvent", WAIT_LOCK },
    { .name = "NtLockFile", WAIT_LOCK, true },
    { .name = "NtWaitForSingleObject", WAIT_OTHER },
    { .name = "NtWaitForMultipleObjects", WAIT_OTHER },
    { .name = "NtSignalAndWaitForSingleObject", WAIT_OTHER },
    { .name = "NtWaitForWorkViaWorkerFactory", WAIT_OTHER },
    { .name = "NtSuspendThread", WAIT_OTHER, true },
    { .name = "NtCreateUserProcess", WAIT_PROCESS, true },
    { .name = "NtRemoveIoCompletion", WAIT_EVENTS },
    { .name = "NtRemoveIoCompletionEx", WAIT_EVENTS },
    { .name = "NtUserGetMessage", WAIT_EVENTS },
    { .name = "NtUserWaitMessage", WAIT_EVENTS },
    { .name = "NtUserMsgWaitForMultipleObjectsEx", WAIT_EVENTS },
    { .name = "NtReadFile", WAIT_TRANSFER, true },
    { .name = "NtWriteFile", WAIT_TRANSFER, true },
    { .name = "NtFlushBuffersFile", WAIT_TRANSFER, true },
    { .name = "NtDeviceIoControlFile", WAIT_TRANSFER, true },
    { .name = "NtFsControlFile", WAIT_TRANSFER, true },
    { .name = "NtAlpcSendWaitReceivePort", WAIT_TRANSFER, true },
};

static struct code {
    uint64_t start, size;
} libraries[2];

static void find_stubs(void)
{
    static const wchar_t *const names[ARRAY_LEN(libraries)] = { L"ntdll.dll", L"win32u.dll" };
    for (size_t i = 0; i < ARRAY_LEN(libraries); i++) {
        HMODULE library = LoadLibraryExW(names[i], NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
        if (!library)
            continue;
        const char *image = (const char *)library;
        const IMAGE_NT_HEADERS *header =
            (const void *)(image + ((const IMAGE_DOS_HEADER *)library)->e_lfanew);
        libraries[i] = (struct code){ (uint64_t)image + header->OptionalHeader.BaseOfCode,
                                      header->OptionalHeader.SizeOfCode };
        for (struct blocking_call *call = blocking; call < blocking + ARRAY_LEN(blocking); call++)
            call->stub = call->stub ?: (uint64_t)GetProcAddress(library, call->name);
    }
}

static bool is_in_stub(uint64_t pc)
{
    for (size_t i = 0; i < ARRAY_LEN(libraries); i++) {
        uint64_t stub = (pc - BEFORE_CALL) & -(uint64_t)STUB_ALIGNMENT;
        if (stub - libraries[i].start < libraries[i].size && pc - stub < STUB_SIZE &&
            memcmp((const void *)stub, STUB_START, strlen(STUB_START)) == 0)
            return true;
    }
    return false;
}

struct system_call system_call_at(uint64_t pc)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_stubs);
    for (const struct blocking_call *call = blocking; call < blocking + ARRAY_LEN(blocking); call++)
        if (pc - call->stub - BEFORE_CALL < STUB_SIZE - BEFORE_CALL)
            return (struct system_call){ true, call->may_compute ? CALL_MAY_WAIT : CALL_WAITS,
                                         call->kind };
    return (struct system_call){ is_in_stub(pc), CALL_COMPUTES, WAIT_OTHER };
}
