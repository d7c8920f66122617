// Windows has no fork, and a process gets its environment as it is made. So only the job is made
// early, for the engine to watch, and the process is made when it is released.
#include "capture/child.h"

#include "base/text.h"
#include "capture/windows/job.h"
#include "capture/windows/sampler.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/interrupt.h"

#include <errno.h>
#include <shellapi.h>

enum {
    ATTRIBUTE_JOB_LIST = 0x2000d // MinGW's headers lack it
};

struct child_control {
    char *const *words;
    HANDLE process;
    int interrupts;
};

static HANDLE job;

HANDLE command_job(void)
{
    return job;
}

bool child_prepare(struct child *child, char *const *argv, struct error *error)
{
    // Until there is a process, any id but 0 says that there will be one.
    *child = (struct child){ .pid = UINT32_MAX, .control = xmalloc(sizeof *child->control) };
    // The console sends Ctrl-C to the command itself, which decides whether to end.
    *child->control = (struct child_control){ .words = argv, .interrupts = interrupt_catch() };
    job = CreateJobObjectW(NULL, NULL);
    // A program that asks to leave its job would else fail to start its child.
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = { .BasicLimitInformation.LimitFlags =
                                                        JOB_OBJECT_LIMIT_BREAKAWAY_OK };
    return (job && SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits,
                                           sizeof limits)) ||
           error_set(error, "cannot make a job object (error %lu); run Auger outside its sandbox",
                     GetLastError());
}

static bool splits_into(const wchar_t *text, char *const *words)
{
    // The first word of a line has rules of its own.
    AUTO_FREE wchar_t *line = xcalloc(wcslen(text) + 3, sizeof *line);
    wcscat(wcscpy(line, L"x "), text);
    int count = 0, same = 0;
    wchar_t **found = CommandLineToArgvW(line, &count);
    for (; same + 1 < count && words[same]; same++) {
        AUTO_FREE char *word = utf8_from_wide(found[same + 1]);
        if (!text_equal(word, words[same]))
            break;
    }
    LocalFree(found);
    return same + 1 == count && !words[same];
}

// Each program splits its own command line, and cmd.exe does so by other rules than C's. So the
// command gets the very text that the user typed: the end of Auger's own line.
static wchar_t *command_line_of(char *const *words)
{
    for (const wchar_t *at = GetCommandLineW(); *at; at++)
        if (iswblank(at[0]) && !iswblank(at[1]) && splits_into(at + 1, words))
            return xmemdup(at + 1, wcslen(at) * sizeof *at);
    return command_line_from_words(words);
}

static void set_variable(const char *setting)
{
    AUTO_FREE wchar_t *name = wide_from_utf8(setting);
    wchar_t *sign = wcschr(name, L'=');
    *sign = 0;
    SetEnvironmentVariableW(name, sign + 1);
}

// It starts inside the job, so it need not start suspended, and be left so by a recorder's death.
static HANDLE start_in_job(const char *path, char *const *words)
{
    AUTO_FREE wchar_t *program = wide_path(path), *line = command_line_of(words);
    size_t size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    AUTO_FREE void *attributes = xcalloc(size, 1);
    InitializeProcThreadAttributeList(attributes, 1, 0, &size);
    UpdateProcThreadAttribute(attributes, 0, ATTRIBUTE_JOB_LIST, &job, sizeof job, NULL, NULL);
    // Auger's own start has the C library's further descriptors, which pass on too.
    STARTUPINFOEXW startup = { .lpAttributeList = attributes };
    GetStartupInfoW(&startup.StartupInfo);
    startup.StartupInfo.cb = sizeof startup;
    startup.StartupInfo.lpReserved = startup.StartupInfo.lpTitle = NULL;
    startup.StartupInfo.dwFlags |= STARTF_USESTDHANDLES;
    startup.StartupInfo.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
    startup.StartupInfo.hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE);
    startup.StartupInfo.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    PROCESS_INFORMATION started = { 0 };
    if (!CreateProcessW(program, line, NULL, NULL, TRUE, EXTENDED_STARTUPINFO_PRESENT, NULL, NULL,
                        &startup.StartupInfo, &started))
        fail_with_last_error();
    DeleteProcThreadAttributeList(attributes);
    close_handle_pointee(&started.hThread);
    return started.hProcess;
}

int child_release(struct child *child, const char *name, const string_vec *settings,
                  struct error *error)
{
    struct child_control *control = child->control;
    // As cmd.exe does, it looks in the working folder before the PATH.
    AUTO_FREE char *here = xasprintf("./%s", name);
    bool looks_here = !strpbrk(name, "/\\:") && NeedCurrentDirectoryForExePathA(name);
    AUTO_FREE char *path = (looks_here ? file_find_program(here) : NULL) ?: file_find_program(name);
    if (!path) {
        error_format(error, "cannot run %s: there is no such program; check its name, and PATH",
                     name);
        return EXIT_NOT_FOUND;
    }
    vec_for_each (setting, settings)
        set_variable(*setting);
    console_restore();
    control->process = start_in_job(path, control->words);
    if (control->process) {
        child->pid = GetProcessId(control->process);
        return 0;
    }
    error_format(error, "cannot run %s: %s", name, strerror(errno));
    console_prepare();
    return EXIT_CANNOT_RUN;
}

bool child_wait(struct child *child, int64_t deadline_ns)
{
    while (!child->ended) {
        int64_t left_ms = deadline_ns ? (deadline_ns - monotonic_ns()) / NS_PER_MS + 1 : INT32_MAX;
        if (left_ms <= 0)
            return false;
        if (WaitForSingleObject(child->control->process, (DWORD)MIN(left_ms, INT32_MAX)) ==
            WAIT_TIMEOUT)
            continue;
        DWORD code = 0;
        GetExitCodeProcess(child->control->process, &code);
        child->ending.exit_code = (int)code;
        child->ended = true;
        console_prepare();
        Sleep(2 * SAMPLER_REVIEW_MS); // for the report of its last CPU time
    }
    return true;
}

void child_deinit(struct child *child)
{
    interrupt_discard(child->control->interrupts);
    close_handle_pointee(&child->control->process);
    close_handle_pointee(&job);
    job = NULL;
    free(child->control);
}

int exit_like(struct child_ending ending)
{
    return ending.exit_code;
}
