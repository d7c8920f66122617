#include "capture/windows/process.h"

#include "base/text.h"

#include <inttypes.h>
#include <shellapi.h>
#include <winternl.h>

// Windows has had these since Vista and since 10; MinGW's headers lack them.
NTSTATUS NTAPI NtGetNextThread(HANDLE process, HANDLE previous, ACCESS_MASK access,
                               ULONG attributes, ULONG flags, HANDLE *next);
typedef HRESULT WINAPI get_thread_description(HANDLE thread, wchar_t **description);

enum {
    PAGE_SIZE = 4096,
    THREAD_ACCESS =
        THREAD_QUERY_INFORMATION | THREAD_GET_CONTEXT | THREAD_SUSPEND_RESUME | SYNCHRONIZE,
    LARGEST_ENVIRONMENT = 256 << 10,
};

HANDLE process_open(uint32_t pid)
{
    return OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | SYNCHRONIZE, FALSE, pid);
}

HANDLE process_open_named(uint32_t pid, struct error *error)
{
    // Windows ignores an id's last two bits, and would open a neighbour.
    HANDLE process = pid % 4 ? NULL : process_open(pid);
    if (!process && pid % 4 == 0 && GetLastError() == ERROR_ACCESS_DENIED)
        error_format(error,
                     "cannot read process %" PRIu32 ": it is another user's, or runs as "
                     "administrator; run Auger the same way",
                     pid);
    else if (!process || has_ended(process))
        error_format(error, "there is no process %" PRIu32 "; tasklist shows the ids", pid);
    else if (pid == GetCurrentProcessId())
        error_format(error, "process %" PRIu32 " is Auger itself; tasklist shows the ids", pid);
    else if (process_is_32_bit(process))
        error_format(error, "process %" PRIu32 " is 32-bit; run a 64-bit build of it", pid);
    else
        return process;
    close_handle_pointee(&process);
    return NULL;
}

bool has_ended(HANDLE handle)
{
    return WaitForSingleObject(handle, 0) != WAIT_TIMEOUT;
}

HANDLE handle_copy(HANDLE handle)
{
    HANDLE copy = NULL, self = GetCurrentProcess();
    DuplicateHandle(self, handle, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
    return copy;
}

static bool read_whole(HANDLE process, uint64_t address, void *out, size_t size)
{
    return ReadProcessMemory(process, (const void *)address, out, size, NULL);
}

// A read that meets a bad page gives nothing, so it is repeated page by page.
size_t process_read(HANDLE process, uint64_t address, void *out, size_t size)
{
    if (read_whole(process, address, out, size))
        return size;
    size_t done = 0;
    for (size_t part; done < size; done += part) {
        part = MIN(size - done, PAGE_SIZE - (address + done) % PAGE_SIZE);
        if (part == size || !read_whole(process, address + done, (char *)out + done, part))
            break;
    }
    return done;
}

static PROCESS_BASIC_INFORMATION basics_of(HANDLE process)
{
    PROCESS_BASIC_INFORMATION basics = { 0 };
    NtQueryInformationProcess(process, ProcessBasicInformation, &basics, sizeof basics, NULL);
    return basics;
}

uint64_t process_block(HANDLE process)
{
    return (uint64_t)basics_of(process).PebBaseAddress;
}

uint32_t process_parent(HANDLE process)
{
    return (uint32_t)basics_of(process).InheritedFromUniqueProcessId;
}

bool process_is_32_bit(HANDLE process)
{
    BOOL is_32_bit;
    return IsWow64Process(process, &is_32_bit) && is_32_bit;
}

char *process_name(HANDLE process)
{
    DWORD length = UNICODE_STRING_MAX_CHARS;
    AUTO_FREE wchar_t *wide = xcalloc(length + 1, sizeof *wide);
    if (!QueryFullProcessImageNameW(process, 0, wide, &length))
        return xstrdup("?");
    AUTO_FREE char *path = path_from_wide(wide);
    const char *name = path_basename(path), *dot = strrchr(name, '.');
    return xstrndup(name,
                    dot && strcasecmp(dot, ".exe") == 0 ? (size_t)(dot - name) : strlen(name));
}

char *thread_name(HANDLE thread)
{
    get_thread_description *get =
        (void *)GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "GetThreadDescription");
    wchar_t *wide = NULL;
    char *name = get && SUCCEEDED(get(thread, &wide)) && *wide ? utf8_from_wide(wide) : NULL;
    LocalFree(wide);
    return name;
}

// The start of the block of parameters, which goes on past what winternl.h shows of it.
struct parameters {
    RTL_USER_PROCESS_PARAMETERS known;
    uint64_t environment;
};

static bool read_parameters(HANDLE process, struct parameters *parameters)
{
    uint64_t address;
    return read_whole(process, process_block(process) + offsetof(PEB, ProcessParameters), &address,
                      sizeof address) &&
           read_whole(process, address, parameters, sizeof *parameters);
}

static void add_word(buffer *out, const wchar_t *word)
{
    AUTO_FREE char *text = utf8_from_wide(word);
    buffer_add(out, text, strlen(text) + 1);
}

bool process_read_command(HANDLE process, buffer *out)
{
    struct parameters parameters;
    if (!read_parameters(process, &parameters))
        return false;
    UNICODE_STRING place = parameters.known.CommandLine;
    AUTO_FREE wchar_t *line = xcalloc(place.Length / sizeof *line + 2, sizeof *line);
    if (!read_whole(process, (uint64_t)place.Buffer, line, place.Length) || !*line)
        return false;
    int count = 0;
    wchar_t **words = CommandLineToArgvW(line, &count);
    for (int i = 0; i < count; i++)
        add_word(out, words[i]);
    LocalFree(words);
    return true;
}

bool process_read_environment(HANDLE process, buffer *out)
{
    struct parameters parameters;
    MEMORY_BASIC_INFORMATION region;
    if (!read_parameters(process, &parameters) ||
        !VirtualQueryEx(process, (void *)parameters.environment, &region, sizeof region))
        return false;
    size_t size = (uint64_t)region.BaseAddress + region.RegionSize - parameters.environment;
    size = MIN(size, LARGEST_ENVIRONMENT);
    AUTO_FREE wchar_t *text = xcalloc(size / sizeof *text + 3, sizeof *text);
    bool is_read = read_whole(process, parameters.environment, text, size);
    for (const wchar_t *entry = text; is_read && *entry; entry += wcslen(entry) + 1)
        add_word(out, entry);
    return is_read;
}

HANDLE process_next_thread(HANDLE process, HANDLE previous)
{
    HANDLE next;
    return NtGetNextThread(process, previous, THREAD_ACCESS, 0, 0, &next) == 0 ? next : NULL;
}

HANDLE thread_open(uint32_t tid)
{
    AUTO_HANDLE HANDLE process = process_open(tid);
    return process ? process_next_thread(process, NULL) : OpenThread(THREAD_ACCESS, FALSE, tid);
}

static int64_t age_ns(FILETIME start)
{
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    // Either time alone is too large in nanoseconds, so the difference must wrap.
    return (int64_t)((uint64_t)ns_from_filetime(now) - (uint64_t)ns_from_filetime(start));
}

int64_t process_age_ns(HANDLE process)
{
    FILETIME start, unused;
    return GetProcessTimes(process, &start, &unused, &unused, &unused) ? age_ns(start) : 0;
}

int64_t thread_age_ns(HANDLE thread)
{
    FILETIME start, unused;
    return GetThreadTimes(thread, &start, &unused, &unused, &unused) ? age_ns(start) : 0;
}
