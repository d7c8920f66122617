#include "os/windows/win32.h"

#include "base/text.h"
#include "base/windows_path.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>

wchar_t *wide_from_utf8(const char *text)
{
    int length = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = xcalloc((size_t)length + 1, sizeof *wide);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
    return wide;
}

char *utf8_from_wide(const wchar_t *text)
{
    int length = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *utf8 = xcalloc((size_t)length + 1, 1);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, utf8, length, NULL, NULL);
    return utf8;
}

wchar_t *wide_path(const char *path)
{
    if (!share_is_allowed(path))
        return wide_from_utf8("");
    AUTO_FREE wchar_t *given = wide_from_utf8(path);
    DWORD room = GetFullPathNameW(given, 0, NULL, NULL);
    AUTO_FREE wchar_t *full = xcalloc(room + 1, sizeof *full);
    GetFullPathNameW(given, room, full, NULL);
    AUTO_FREE char *text = utf8_from_wide(full);
    bool is_ready = room < MAX_PATH - 12 || text_starts_with(text, "\\\\?\\") ||
                    text_starts_with(text, "\\\\.\\");
    AUTO_FREE char *prefixed = is_ready          ? xstrdup(text)
                               : text[0] == '\\' ? xasprintf("\\\\?\\UNC%s", text + 1)
                                                 : xasprintf("\\\\?\\%s", text);
    return wide_from_utf8(prefixed);
}

char *path_from_wide(const wchar_t *path)
{
    AUTO_FREE char *text = utf8_from_wide(path);
    path_turn_backslashes(text);
    char *plain = text_starts_with(text, "//?/UNC/") ? xasprintf("/%s", text + strlen("//?/UNC"))
                  : text_starts_with(text, "//?/")   ? xstrdup(text + strlen("//?/"))
                                                     : xstrdup(text);
    share_allow(plain);
    return plain;
}

static int errno_from(DWORD code)
{
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME: // as for a wildcard that matched nothing
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT:
        return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
        return EBUSY;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT:
        return ENOMEM;
    case ERROR_BAD_EXE_FORMAT:
        return ENOEXEC;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_INVALID_HANDLE:
        return EBADF;
    default:
        return EIO;
    }
}

bool fail_with_last_error(void)
{
    errno = errno_from(GetLastError());
    return false;
}

void close_handle_pointee(const HANDLE *handle)
{
    if (*handle && *handle != INVALID_HANDLE_VALUE)
        CloseHandle(*handle);
}

HANDLE open_shared(const char *path, DWORD access, DWORD disposition, DWORD flags)
{
    AUTO_FREE wchar_t *wide = wide_path(path);
    HANDLE file = CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                              NULL, disposition, flags, NULL);
    if (file == INVALID_HANDLE_VALUE)
        fail_with_last_error();
    return file;
}

int descriptor_from_handle(HANDLE handle)
{
    if (handle == INVALID_HANDLE_VALUE)
        return -1;
    int fd = _open_osfhandle((intptr_t)handle, _O_BINARY | _O_NOINHERIT);
    if (fd < 0)
        CloseHandle(handle);
    return fd;
}

HANDLE handle_of_descriptor(int fd)
{
    return fd < 0 ? INVALID_HANDLE_VALUE : (HANDLE)_get_osfhandle(fd);
}

// Backslashes are doubled only where a quote follows them.
static void add_quoted(buffer *line, const char *word)
{
    buffer_add_byte(line, '"');
    for (;; word++) {
        size_t slashes = strspn(word, "\\");
        word += slashes;
        size_t written = *word == '"' ? 2 * slashes + 1 : *word ? slashes : 2 * slashes;
        while (written--)
            buffer_add_byte(line, '\\');
        if (!*word)
            break;
        buffer_add_byte(line, (uint8_t)*word);
    }
    buffer_add_byte(line, '"');
}

wchar_t *command_line_from_words(char *const *words)
{
    AUTO_VEC buffer line = { 0 };
    for (char *const *word = words; *word; word++) {
        if (word != words)
            buffer_add_byte(&line, ' ');
        if (**word && !strpbrk(*word, " \t\n\v\""))
            buffer_add_text(&line, *word);
        else
            add_quoted(&line, *word);
    }
    return wide_from_utf8(buffer_text(&line));
}
