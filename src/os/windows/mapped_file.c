// Windows lets nobody truncate a mapped file, so a mapping needs no repair. For the same reason
// small files are copied, which leaves a build free to overwrite them.
#include "os/mapped_file.h"

#include "os/file.h"
#include "os/windows/win32.h"

#include <errno.h>

enum {
    COPY_FILE_LIMIT = 4 << 20,
    PAGE_SIZE = 4096
};

// It only marks a file as mapped.
struct guard {
    char unused;
};
static struct guard mapped;

static bool copy_file(struct mapped_file *file, HANDLE handle, size_t wanted)
{
    file->data = xcalloc(wanted + 1, 1);
    for (DWORD got = 1; got && file->size < wanted; file->size += got) {
        OVERLAPPED place = { .Offset = (DWORD)file->size, .OffsetHigh = (DWORD)(file->size >> 32) };
        if (!ReadFile(handle, file->data + file->size, (DWORD)MIN(wanted - file->size, 1 << 30),
                      &got, &place))
            got = 0;
    }
    return true;
}

static bool map_file(struct mapped_file *file, HANDLE handle, size_t size)
{
    AUTO_HANDLE HANDLE section = CreateFileMappingW(handle, NULL, PAGE_WRITECOPY, 0, 0, NULL);
    file->data = section ? MapViewOfFile(section, FILE_MAP_COPY, 0, 0, size) : NULL;
    if (!file->data)
        return fail_with_last_error();
    file->size = size;
    file->guard = &mapped;
    return true;
}

bool mapped_file_init(struct mapped_file *file, int fd)
{
    *file = (struct mapped_file){ 0 };
    if (!file_get_info_fd(fd, &file->info))
        return false;
    if (!file->info.is_regular) {
        errno = EINVAL;
        return false;
    }
    // The zero after a mapped file is the rest of its last page, if there is any.
    size_t size = file->info.size;
    if (size <= COPY_FILE_LIMIT || size % PAGE_SIZE == 0)
        return copy_file(file, handle_of_descriptor(fd), size);
    return map_file(file, handle_of_descriptor(fd), size);
}

void mapped_file_init_copy(struct mapped_file *file, struct bytes bytes)
{
    *file = (struct mapped_file){ .data = xcalloc(bytes.size + 1, 1), .size = bytes.size };
    if (bytes.size)
        memcpy(file->data, bytes.data, bytes.size);
}

void mapped_file_deinit(struct mapped_file *file)
{
    if (file->guard)
        UnmapViewOfFile(file->data);
    else
        free(file->data);
    *file = (struct mapped_file){ 0 };
}

// A mapping is copied on write from the start.
bool mapped_file_allow_writes(const struct mapped_file *file, size_t offset, size_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

// Windows trims a working set by itself.
void mapped_files_trim(size_t allowance __attribute__((unused)))
{
}

bool mapped_file_changed(const struct mapped_file *file, const char *path)
{
    struct file_info now;
    return file->guard && file_get_info(path, &now) && now.device == file->info.device &&
           now.inode == file->info.inode && now.size != file->info.size;
}

int open_regular_file(const char *path)
{
    struct file_info info;
    if (!file_get_info(path, &info))
        return -1;
    if (!info.is_regular) {
        errno = info.is_folder ? EISDIR : EINVAL;
        return -1;
    }
    return descriptor_from_handle(open_shared(path, GENERIC_READ, OPEN_EXISTING, 0));
}
