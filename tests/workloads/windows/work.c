// Work with a known answer, for the recorder on Windows. Its first argument chooses which.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define NOINLINE __attribute__((noinline))

static volatile unsigned long long sink = 1000003;

static double cpu_seconds(void)
{
    FILETIME unused, kernel, user;
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &kernel, &user);
    return (kernel.dwLowDateTime + user.dwLowDateTime) / 1e7;
}

static inline __attribute__((always_inline)) unsigned long long step(unsigned long long x,
                                                                     unsigned long long by)
{
    return ~x % by; // the hot line
}

// Under Wine a thread waits for each reading of its clock, so it reads that only a few times.
static inline __attribute__((always_inline)) void burn_until(double end, unsigned long long x)
{
    unsigned long long by = sink;
    // NOLINTNEXTLINE(cert-flp30-c): it counts no steps, but reads a clock
    for (double start = cpu_seconds(), now = start, done = 0; now < end; now = cpu_seconds()) {
        double steps =
            now - start < 0.03 ? 3e6 : done / (now - start + 0.01) * min(end - now, 1) * 0.6;
        for (int i = (int)steps; i; i--)
            x = step(x, by);
        done += steps;
    }
    sink = by + (x == by);
}

NOINLINE void heavy(double end)
{
    burn_until(end, 1);
}

NOINLINE void light(double end)
{
    burn_until(end, 2);
}

// Three parts in heavy, and one in light. Its frame has a size that only the frame register knows.
NOINLINE DWORD WINAPI split(void *unused)
{
    volatile char room[sink % 4096 + 5000];
    double start = cpu_seconds();
    heavy(start + 1.5);
    light(start + 2);
    room[0] = (char)(unused != NULL);
    return (DWORD)room[0];
}

static HANDLE start_self(const char *mode, DWORD flags)
{
    char path[MAX_PATH], line[64];
    GetModuleFileNameA(NULL, path, sizeof path);
    snprintf(line, sizeof line, "work %s", mode);
    PROCESS_INFORMATION started = { 0 };
    CreateProcessA(path, line, NULL, NULL, TRUE, flags, NULL, NULL,
                   &(STARTUPINFOA){ .cb = sizeof(STARTUPINFOA) }, &started);
    return started.hProcess;
}

static void name_thread(HANDLE thread, const wchar_t *name)
{
    HRESULT(WINAPI * describe)
    (HANDLE, const wchar_t *) =
        (void *)GetProcAddress(GetModuleHandleA("kernelbase.dll"), "SetThreadDescription");
    describe(thread, name);
}

static HANDLE start_thread(LPTHREAD_START_ROUTINE run, void *argument, const wchar_t *name)
{
    HANDLE thread = CreateThread(NULL, 0, run, argument, 0, NULL);
    name_thread(thread, name);
    return thread;
}

NOINLINE void nap(DWORD ms)
{
    Sleep(ms);
    sink += 0;
}

NOINLINE DWORD WINAPI await(void *handle)
{
    return WaitForSingleObject(handle, INFINITE) + 1;
}

static SRWLOCK lock;

NOINLINE DWORD WINAPI contend(void *unused)
{
    // Wine passes a name on to Linux only once the thread has started.
    name_thread(GetCurrentThread(), L"contender");
    AcquireSRWLockExclusive(&lock);
    return unused != NULL;
}

NOINLINE DWORD WINAPI spin(void *unused)
{
    heavy(1e9);
    return unused != NULL;
}

NOINLINE void WINAPI in_fiber(void *home)
{
    light(cpu_seconds() + 0.3);
    SwitchToFiber(home);
    abort();
}

NOINLINE int descend(int depth)
{
    volatile char room[200];
    room[0] = 1;
    if (depth)
        room[1] = (char)descend(depth - 1);
    else
        heavy(cpu_seconds() + 0.3);
    return room[0];
}

static double now_seconds(void)
{
    LARGE_INTEGER count, rate;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&rate);
    return (double)count.QuadPart / (double)rate.QuadPart;
}

// Prints how long each of two waits took. No CPU time to speak of comes between them.
static void wait_twice(void)
{
    AcquireSRWLockExclusive(&lock);
    HANDLE contender = start_thread(contend, NULL, L"contender");
    heavy(cpu_seconds() + 0.3);
    double start = now_seconds();
    nap(900);
    double middle = now_seconds();
    HANDLE timer = CreateWaitableTimerA(NULL, TRUE, NULL);
    SetWaitableTimer(timer, &(LARGE_INTEGER){ .QuadPart = -6000000 }, 0, NULL, NULL, FALSE);
    await(timer);
    printf("%f %f\n", middle - start, now_seconds() - middle);
    ReleaseSRWLockExclusive(&lock);
    WaitForSingleObject(contender, INFINITE);
}

// Runs until its input ends, with a thread in each state, and a child.
static void serve(void)
{
    AcquireSRWLockExclusive(&lock);
    start_thread(contend, NULL, L"contender");
    start_thread(spin, NULL, L"spinner");
    HANDLE child = start_self("nap", 0);
    light(cpu_seconds() + 0.3);
    printf("ready\n%lu\n", GetCurrentProcessId());
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    TerminateProcess(child, 0);
}

static int echo(void)
{
    char line[1000];
    WideCharToMultiByte(CP_UTF8, 0, GetCommandLineW(), -1, line, sizeof line, NULL, NULL);
    printf("%s\n%s\n", strstr(line, " echo "), getenv("ENABLE_GDBLISTENER") ? "set" : "unset");
    for (int byte; (byte = getchar()) != EOF;)
        fputc(byte, stderr);
    return 42;
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    if (strcmp(mode, "tree") == 0) {
        HANDLE others[] = { start_self("split", 0), start_thread(split, NULL, L"second") };
        split(NULL);
        WaitForMultipleObjects(2, others, TRUE, INFINITE);
    } else if (strcmp(mode, "split") == 0) {
        split(NULL);
    } else if (strcmp(mode, "odd") == 0) {
        HANDLE child = start_self("long", CREATE_BREAKAWAY_FROM_JOB);
        SwitchToFiber(CreateFiber(0, in_fiber, ConvertThreadToFiber(NULL)));
        descend(2000);
        return !child || await(child) != 1;
    } else if (strcmp(mode, "long") == 0) {
        light(1.2);
        puts("done");
    } else if (strcmp(mode, "waits") == 0) {
        wait_twice();
    } else if (strcmp(mode, "serve") == 0) {
        serve();
    } else if (strcmp(mode, "nap") == 0) {
        nap(100000);
    } else {
        return echo();
    }
    return 0;
}
