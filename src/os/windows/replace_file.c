#include "os/replace_file.h"

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "os/system.h"
#include "os/windows/win32.h"

#include <errno.h>

enum {
    // Of FILE_RENAME_INFO, from Windows 10; MinGW's headers lack them.
    RENAME_CLASS_WITH_FLAGS = 22,
    RENAME_REPLACES = 1,
    RENAME_WHILE_OPEN = 2,

    RENAME_ATTEMPTS = 40,
    RENAME_PAUSE_MS = 25
};

bool path_is_stream(const char *path)
{
    // That is how NUL, CON and named pipes come out. Opening a pipe to ask would use it up.
    AUTO_FREE wchar_t *full = wide_path(path);
    return wcsncmp(full, L"\\\\.\\", 4) == 0;
}

char *replace_file_target(const char *path)
{
    return path_real(path) ?: path_with_slashes(path);
}

// A unique name in the target's folder, which may be shared between hosts.
static char *temporary_name(const char *target)
{
    uint32_t unique = GetCurrentProcessId();
    system_random_bytes(&unique, sizeof unique);
    return xasprintf("%.*s.auger-%08x", (int)(path_basename(target) - target), target, unique);
}

bool replace_file_check(const char *path)
{
    if (path_is_stream(path))
        return true;
    AUTO_FREE wchar_t *wide = wide_path(path);
    DWORD attributes = GetFileAttributesW(wide);
    if (attributes == INVALID_FILE_ATTRIBUTES) {
        if (GetLastError() != ERROR_FILE_NOT_FOUND || !*path)
            return fail_with_last_error();
    } else if (attributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY)) {
        errno = attributes & FILE_ATTRIBUTE_DIRECTORY ? EISDIR : EACCES;
        return false;
    }
    AUTO_FREE char *target = replace_file_target(path);
    AUTO_FREE char *temporary = temporary_name(target);
    AUTO_HANDLE HANDLE file =
        open_shared(temporary, GENERIC_WRITE, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE);
    return file != INVALID_HANDLE_VALUE;
}

static int write_or_close(HANDLE file, struct bytes content)
{
    int fd = descriptor_from_handle(file);
    if (fd < 0 || file_write_fd(fd, content.data, content.size))
        return fd;
    close_pointee(&fd);
    return -1;
}

// Only this call replaces a file that is open, and only on NTFS.
static bool rename_over_open_file(HANDLE file, const wchar_t *target)
{
    size_t length = wcslen(target) * sizeof *target, size = sizeof(FILE_RENAME_INFO) + length;
    AUTO_FREE FILE_RENAME_INFO *request = xcalloc(1, size);
    memcpy(request, &(DWORD){ RENAME_REPLACES | RENAME_WHILE_OPEN }, sizeof(DWORD));
    request->FileNameLength = (DWORD)length;
    memcpy((char *)request + offsetof(FILE_RENAME_INFO, FileName), target, length);
    return SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_CLASS_WITH_FLAGS,
                                      request, (DWORD)size);
}

// A virus scanner or a viewer may hold either file for a moment.
static bool rename_patiently(HANDLE file, const wchar_t *from, const wchar_t *to)
{
    for (int attempt = 1;; attempt++) {
        if (rename_over_open_file(file, to) || MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING))
            return true;
        fail_with_last_error();
        if (attempt == RENAME_ATTEMPTS || (errno != EACCES && errno != EBUSY))
            return false;
        Sleep(RENAME_PAUSE_MS);
    }
}

int replace_file(const char *path, struct bytes content)
{
    if (path_is_stream(path))
        return write_or_close(open_shared(path, GENERIC_WRITE, OPEN_EXISTING, 0), content);
    AUTO_FREE char *target = replace_file_target(path);
    AUTO_FREE char *temporary = temporary_name(target);
    AUTO_FREE wchar_t *from = wide_path(temporary), *to = wide_path(target);
    int fd = write_or_close(
        open_shared(temporary, GENERIC_WRITE | FILE_READ_ATTRIBUTES | DELETE, CREATE_NEW, 0),
        content);
    if (fd >= 0 && rename_patiently(handle_of_descriptor(fd), from, to))
        return fd;
    close_pointee(&fd);
    DeleteFileW(from);
    return -1;
}
