// Has Auger record this process, and ends the recorder at a moment when it holds a thread
// suspended. Prints whether that thread ever runs again.
//
//     ambush AUGER guarded     as it happens to a user
//     ambush AUGER unguarded   the guard is ended first, which shows that the moment was right
#include <windows.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tlhelp32.h>
#include <winternl.h>

LONG NTAPI NtSuspendProcess(HANDLE process);
LONG NTAPI NtResumeProcess(HANDLE process);

static volatile unsigned long long progress;

static DWORD WINAPI victim_runs(void *unused)
{
    while (!unused)
        progress++;
    return 0;
}

// Asking by SuspendThread would change the count that the recorder leaves for its guard.
static int is_suspended(HANDLE thread)
{
    const int thread_suspend_count = 35;
    ULONG count = 0;
    if (NtQueryInformationThread(thread, thread_suspend_count, &count, sizeof count, NULL) != 0)
        exit(4);
    return count > 0;
}

static HANDLE child_of(DWORD pid)
{
    HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32 entry = { .dwSize = sizeof entry };
    for (BOOL more = Process32First(list, &entry); more; more = Process32Next(list, &entry))
        if (entry.th32ParentProcessID == pid && strcmp(entry.szExeFile, "auger.exe") == 0)
            return OpenProcess(PROCESS_TERMINATE | SYNCHRONIZE, FALSE, entry.th32ProcessID);
    return NULL;
}

static void end(HANDLE process)
{
    TerminateProcess(process, 1);
    WaitForSingleObject(process, INFINITE);
}

// Leaves the recorder frozen with the victim in its hold.
static int catch_in_the_act(HANDLE recorder, HANDLE victim)
{
    for (ULONGLONG end_ms = GetTickCount64() + 100000; GetTickCount64() < end_ms;) {
        if (!is_suspended(victim))
            continue;
        NtSuspendProcess(recorder);
        Sleep(100); // for the freeze to take hold
        if (is_suspended(victim))
            return 1;
        NtResumeProcess(recorder);
    }
    return 0;
}

int main(int count, char **words)
{
    char line[200];
    snprintf(line, sizeof line, "auger record -o killed.pb.gz --pid %lu", GetCurrentProcessId());
    HANDLE victim = CreateThread(NULL, 0, victim_runs, NULL, 0, NULL);
    PROCESS_INFORMATION recorder;
    if (count != 3 || !CreateProcessA(words[1], line, NULL, NULL, FALSE, 0, NULL, NULL,
                                      &(STARTUPINFOA){ .cb = sizeof(STARTUPINFOA) }, &recorder))
        return 2;
    // The first checkpoint is shorter than this, and a later one has samples.
    WIN32_FILE_ATTRIBUTE_DATA file = { 0 };
    for (int i = 0; i < 1000 && file.nFileSizeLow < 1000; i++, Sleep(100))
        GetFileAttributesExA("killed.pb.gz", GetFileExInfoStandard, &file);
    HANDLE guard = child_of(recorder.dwProcessId);
    int is_caught = guard && catch_in_the_act(recorder.hProcess, victim);
    if (is_caught && strcmp(words[2], "unguarded") == 0)
        end(guard);
    end(recorder.hProcess);
    if (!is_caught)
        return 3;
    WaitForSingleObject(guard, INFINITE);
    puts(is_suspended(victim) ? "stuck" : "runs");
    return 0;
}
