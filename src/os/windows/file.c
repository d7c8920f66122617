#include "os/file.h"

#include "base/text.h"
#include "os/path.h"
#include "os/windows/win32.h"

#include <errno.h>

// Windows counts tenths of a microsecond since 1601.
#define TICKS_BEFORE_1970 INT64_C(116444736000000000)

enum {
    LARGEST_TRANSFER = 1 << 30
};

void close_pointee(const int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

static int open_for_reading(const char *path)
{
    int fd = descriptor_from_handle(open_shared(path, GENERIC_READ, OPEN_EXISTING, 0));
    struct file_info info;
    if (fd < 0 && errno == EACCES)
        errno = file_get_info(path, &info) && info.is_folder ? EISDIR : EACCES;
    return fd;
}

int file_open_input(const char *path)
{
    if (!text_equal(path, "-"))
        return open_for_reading(path);
    HANDLE self = GetCurrentProcess(), copy;
    if (DuplicateHandle(self, handle_of_descriptor(STDIN_FILENO), self, &copy, 0, FALSE,
                        DUPLICATE_SAME_ACCESS))
        return descriptor_from_handle(copy);
    fail_with_last_error();
    return -1;
}

// A file's time can be set to any year, so this may wrap around.
static int64_t ns_from_ticks(LARGE_INTEGER ticks)
{
    return (int64_t)(((uint64_t)ticks.QuadPart - TICKS_BEFORE_1970) * 100);
}

static bool get_info(HANDLE file, struct file_info *info)
{
    *info = (struct file_info){ 0 };
    DWORD type = GetFileType(file);
    if (type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE)
        return true;
    BY_HANDLE_FILE_INFORMATION facts;
    FILE_BASIC_INFO times;
    if (!GetFileInformationByHandle(file, &facts) ||
        !GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times))
        return fail_with_last_error();
    bool is_folder = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
    *info = (struct file_info){
        .is_regular = !is_folder,
        .is_folder = is_folder,
        .device = facts.dwVolumeSerialNumber,
        .inode = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow,
        .size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
        .modified_ns = ns_from_ticks(times.LastWriteTime),
        .changed_ns = ns_from_ticks(times.ChangeTime),
    };
    return true;
}

bool file_get_info(const char *path, struct file_info *info)
{
    AUTO_HANDLE HANDLE file =
        open_shared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    return file != INVALID_HANDLE_VALUE && get_info(file, info);
}

bool file_get_info_fd(int fd, struct file_info *info)
{
    return get_info(handle_of_descriptor(fd), info);
}

bool file_read_fd(int fd, size_t limit, buffer *out)
{
    for (size_t start = out->len;;) {
        vec_reserve(out, out->len + 4096);
        int got =
            read(fd, out->items + out->len, (unsigned)MIN(out->cap - out->len, LARGEST_TRANSFER));
        if (got <= 0)
            return got == 0;
        out->len += (size_t)got;
        if (out->len - start > limit) {
            errno = EFBIG;
            return false;
        }
    }
}

bool file_read(const char *path, size_t limit, buffer *out)
{
    AUTO_CLOSE int fd = open_for_reading(path);
    return fd >= 0 && file_read_fd(fd, limit, out);
}

bool file_write_fd(int fd, const void *data, size_t size)
{
    for (const uint8_t *at = data; size;) {
        int wrote = write(fd, at, (unsigned)MIN(size, LARGEST_TRANSFER));
        if (wrote <= 0)
            return false;
        at += wrote;
        size -= (size_t)wrote;
    }
    return true;
}

// A name with no extension is never a program, but may be the script that a Unix shell would run.
static char *find_with_extension(const char *stem)
{
    static const char *const extensions[] = { "", ".exe", ".com", ".cmd", ".bat" };
    bool has_extension = strchr(path_basename(stem), '.');
    for (size_t i = has_extension ? 0 : 1; i < ARRAY_LEN(extensions); i++) {
        char *path = xasprintf("%s%s", stem, extensions[i]);
        // The Store's launchers, juliaup's among them, have attributes but cannot be opened.
        AUTO_FREE wchar_t *wide = wide_path(path);
        DWORD attributes = GetFileAttributesW(wide);
        if (attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY))
            return path;
        free(path);
    }
    errno = ENOENT;
    return NULL;
}

// As in PowerShell, the working folder is not searched.
char *file_find_program(const char *name)
{
    if (strpbrk(name, "/\\:"))
        return find_with_extension(name);
    CLEANUP(string_vec_free) string_vec folders = { 0 };
    path_split_list(getenv("PATH"), &folders);
    char *path = NULL;
    errno = ENOENT;
    for (size_t i = 0; i < folders.len && !path; i++) {
        AUTO_FREE char *stem = xasprintf("%s/%s", folders.items[i], name);
        path = find_with_extension(stem);
    }
    return path;
}
