#include "os/linux/proc.h"

#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/uio.h>

size_t proc_read_memory(uint32_t pid, uint64_t address, void *out, size_t size)
{
    struct iovec local = { out, size }, remote = { (void *)(uintptr_t)address, size };
    ssize_t got = process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0);
    if (got < 0 && (errno == EPERM || errno == ENOSYS)) {
        // Container policies often deny the system call, and allow the file.
        char path[32];
        snprintf(path, sizeof path, "/proc/%" PRIu32 "/mem", pid);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        got = fd < 0 ? -1 : pread(fd, out, size, (off_t)address);
    }
    return got < 0 ? 0 : (size_t)got;
}

bool proc_read_file(uint32_t pid, const char *name, buffer *out)
{
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/%s", pid, name);
    return file_read(path, 256 << 20, out);
}

int64_t proc_thread_cpu_ns(uint32_t tid)
{
    AUTO_VEC buffer text = { 0 };
    return proc_read_file(tid, "schedstat", &text) ? strtoll(buffer_text(&text), NULL, 10) : 0;
}

bool proc_list_threads(uint32_t pid, u32_vec *tids)
{
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            vec_push(tids, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(folder);
    return true;
}

bool maps_entry_parse(const char *line, struct maps_entry *entry)
{
    char permissions[5] = "";
    int path_at = 0;
    int fields = sscanf(
        line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %" SCNx32 ":%" SCNx32 " %" SCNu64 " %n",
        &entry->start, &entry->limit, permissions, &entry->file_offset, &entry->device_major,
        &entry->device_minor, &entry->inode, &path_at);
    if (fields != 7 || entry->start >= entry->limit)
        return false;
    entry->executable = permissions[2] == 'x';
    entry->path = line + path_at;
    return true;
}
