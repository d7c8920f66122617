#include "os/spawn.h"

#include "os/clock.h"
#include "os/file.h"
#include "os/waker.h"
#include "os/windows/win32.h"

#include <errno.h>

enum {
    LARGEST_OUTPUT = 64 << 20,
    EXIT_KILLED = 128 + 9
};

static int open_scratch_file(void)
{
    char folder[MAX_PATH + 2], path[MAX_PATH];
    if (!GetTempPathA(sizeof folder, folder) || !GetTempFileNameA(folder, "aug", 0, path)) {
        fail_with_last_error();
        return -1;
    }
    return descriptor_from_handle(
        open_shared(path, GENERIC_READ | GENERIC_WRITE, CREATE_ALWAYS,
                    FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE));
}

// The program inherits its three streams, and none of this process's.
static HANDLE start_program(char *const *command, HANDLE streams[3])
{
    AUTO_FREE char *path = file_find_program(command[0]);
    if (!path)
        return NULL;
    AUTO_FREE wchar_t *program = wide_path(path), *line = command_line_from_words(command);
    size_t distinct = streams[2] == streams[1] ? 2 : 3, size = 0;
    for (size_t i = 0; i < distinct; i++)
        SetHandleInformation(streams[i], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    AUTO_FREE void *attributes = xcalloc(size, 1);
    InitializeProcThreadAttributeList(attributes, 1, 0, &size);
    UpdateProcThreadAttribute(attributes, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, streams,
                              distinct * sizeof *streams, NULL, NULL);
    STARTUPINFOEXW startup = { { .cb = sizeof startup,
                                 .dwFlags = STARTF_USESTDHANDLES,
                                 .hStdInput = streams[0],
                                 .hStdOutput = streams[1],
                                 .hStdError = streams[2] },
                               attributes };
    PROCESS_INFORMATION started = { 0 };
    if (!CreateProcessW(program, line, NULL, NULL, TRUE, EXTENDED_STARTUPINFO_PRESENT, NULL, NULL,
                        &startup.StartupInfo, &started))
        fail_with_last_error();
    DeleteProcThreadAttributeList(attributes);
    close_handle_pointee(&started.hThread);
    return started.hProcess;
}

// Files take the place of pipes, which the program's descendants could hold open.
bool spawn_and_wait(const struct spawn_request *request, buffer *output,
                    struct spawn_outcome *outcome)
{
    AUTO_CLOSE int input_fd = open_scratch_file(), output_fd = open_scratch_file();
    if (input_fd < 0 || output_fd < 0 ||
        !file_write_fd(input_fd, request->input.data, request->input.size) ||
        lseek(input_fd, 0, SEEK_SET) != 0)
        return false;
    AUTO_HANDLE HANDLE nowhere = open_shared("NUL", GENERIC_WRITE, OPEN_EXISTING, 0);
    HANDLE printed = handle_of_descriptor(output_fd);
    HANDLE streams[] = { handle_of_descriptor(input_fd), printed,
                         request->keep_errors ? printed : nowhere };
    AUTO_HANDLE HANDLE process = start_program(request->command, streams);
    if (!process)
        return false;
    DWORD timeout_ms = (DWORD)MIN(request->timeout_ns / NS_PER_MS, INFINITE - 1), code = 0;
    // Windows has no way to ask one program to end.
    bool timed_out = WaitForSingleObject(process, timeout_ms) == WAIT_TIMEOUT;
    if (timed_out && TerminateProcess(process, EXIT_KILLED))
        WaitForSingleObject(process, INFINITE);
    GetExitCodeProcess(process, &code);
    *outcome = (struct spawn_outcome){ (int)code, timed_out };
    lseek(output_fd, 0, SEEK_SET);
    file_read_fd(output_fd, LARGEST_OUTPUT, output);
    return true;
}

// No child here can notice this process's threads, or its other children. So `start` runs in place,
// and what it sets going lasts until the process ends.
int spawn_detached(bool (*start)(void *), void *argument)
{
    if (start(argument))
        return waker_create();
    errno = 0;
    return -1;
}
