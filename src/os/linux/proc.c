#include "os/linux/proc.h"

#include "os/clock.h"
#include "os/file.h"
#include "os/linux/seccomp.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static bool reading_call_kills;

void proc_prepare_reading(void)
{
    reading_call_kills = seccomp_kills(SYS_process_vm_readv);
}

size_t proc_read_memory(uint32_t pid, uint64_t address, void *out, size_t size)
{
    struct iovec local = { out, size }, remote = { (void *)(uintptr_t)address, size };
    ssize_t got = reading_call_kills ? -1 : process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0);
    if (got < 0 && (reading_call_kills || errno == EPERM || errno == ENOSYS)) {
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

// The rest of the line with that label, or "". Only "Name:" has no line break before it.
static const char *status_field(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

static uint32_t last_number(const char *field)
{
    const char *tab = memrchr(field, '\t', strcspn(field, "\n"));
    return tab ? (uint32_t)strtoul(tab, NULL, 10) : 0;
}

// The real id comes first, and then the effective one.
static bool ids_differ(const char *field)
{
    char *rest;
    unsigned long real = strtoul(field, &rest, 10);
    return strtoul(rest, NULL, 10) != real;
}

bool proc_parse_status(const char *text, struct proc_status *status)
{
    *status = (struct proc_status){
        .state = *status_field(text, "\nState:\t"),
        .pid = last_number(status_field(text, "\nTgid:")),
        .parent_pid = last_number(status_field(text, "\nPPid:")),
        .tracer_pid = last_number(status_field(text, "\nTracerPid:")),
        .thread_count = last_number(status_field(text, "\nThreads:")),
        .innermost_tid = last_number(status_field(text, "\nNSpid:"))
                             ?: last_number(status_field(text, "\nPid:")),
        .seccomp_filters = last_number(status_field(text, "\nSeccomp_filters:"))
                               ?: last_number(status_field(text, "\nSeccomp:")),
        .resident_bytes = strtoll(status_field(text, "\nVmRSS:"), NULL, 10) * 1024,
        .highest_resident_bytes = strtoll(status_field(text, "\nVmHWM:"), NULL, 10) * 1024,
        .is_privileged =
            ids_differ(status_field(text, "\nUid:")) || ids_differ(status_field(text, "\nGid:")),
    };
    const char *name = status_field(text, "Name:\t");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    return status->state && status->state != 'X';
}

bool proc_read_status(uint32_t tid, struct proc_status *status)
{
    AUTO_VEC buffer text = { 0 };
    *status = (struct proc_status){ 0 };
    return proc_read_file(tid, "status", &text) && proc_parse_status(buffer_text(&text), status);
}

// A number of /proc/TID/stat, by its place as proc(5) counts.
static bool read_stat_field(uint32_t tid, int place, int64_t *value)
{
    AUTO_VEC buffer text = { 0 };
    // The second is the name, in brackets, which may itself hold brackets and spaces.
    const char *at = proc_read_file(tid, "stat", &text) ? strrchr(buffer_text(&text), ')') : NULL;
    for (int field = 2; at && field < place; field++)
        at = strchr(at + 1, ' ');
    if (at)
        *value = strtoll(at, NULL, 10);
    return at != NULL;
}

bool proc_read_start_time(uint32_t pid, int64_t *boot_ns)
{
    if (!read_stat_field(pid, 22, boot_ns))
        return false;
    *boot_ns *= NS_PER_S / sysconf(_SC_CLK_TCK);
    return true;
}

int proc_last_cpu(uint32_t tid)
{
    int64_t cpu;
    return read_stat_field(tid, 39, &cpu) ? (int)cpu : -1;
}

int64_t proc_thread_cpu_ns(uint32_t tid)
{
    AUTO_VEC buffer text = { 0 };
    return proc_read_file(tid, "schedstat", &text) ? strtoll(buffer_text(&text), NULL, 10) : 0;
}

bool proc_thread_exists(uint32_t pid, uint32_t tid)
{
    // Signal 0 is never sent.
    return syscall(SYS_tgkill, pid, tid, 0) == 0 || errno != ESRCH;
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
