// Reading a mapped file past its new end raises SIGBUS. The handler maps zeros over the rest of the
// file, and the read is retried.
#include "os/mapped_file.h"

#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

// Small files are copied, which keeps their names right when a build overwrites them.
enum {
    COPY_FILE_LIMIT = 256 << 10,
    COPY_TOTAL_LIMIT = 16 << 20
};

// One mapping that the SIGBUS handler may repair. Guards are reused and never freed, so the
// handler walks their list without a lock.
struct guard {
    _Atomic uintptr_t start, limit;
    atomic_bool in_use, faulted;
    struct guard *next;
};

static _Atomic(struct guard *) guards;
static atomic_size_t copied_total;
static struct sigaction previous_action;
static atomic_size_t page_size;
// Keeps a mapping in place while its pages are dropped. Its addresses might else be the heap's by
// then.
static pthread_mutex_t unmapping = PTHREAD_MUTEX_INITIALIZER;

static void on_bus_error(int number, siginfo_t *info, void *context __attribute__((unused)))
{
    int saved_errno = errno;
    uintptr_t page = (uintptr_t)info->si_addr & ~(page_size - 1);
    for (struct guard *guard = guards; guard && info->si_code > 0; guard = guard->next) {
        uintptr_t start = guard->start, limit = guard->limit;
        if (!start || page < start || page >= limit)
            continue;
        guard->faulted = true;
        if (mmap((void *)page, limit - page, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED)
            break;
        errno = saved_errno;
        return;
    }
    sigaction(number, &previous_action, NULL);
    raise(number);
}

// Done for each mapping, in case something has replaced the handler since the last.
static void install_handler(void)
{
    struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO }, replaced;
    if (sigaction(SIGBUS, &action, &replaced) == 0 && replaced.sa_sigaction != on_bus_error)
        previous_action = replaced;
}

static struct guard *take_guard(void)
{
    for (struct guard *guard = guards; guard; guard = guard->next)
        if (!guard->in_use && !atomic_exchange(&guard->in_use, true))
            return guard;
    struct guard *guard = xcalloc(1, sizeof *guard);
    guard->in_use = true;
    guard->next = guards;
    while (!atomic_compare_exchange_weak(&guards, &guard->next, guard))
        continue;
    return guard;
}

static bool copy_file(struct mapped_file *file, int fd)
{
    size_t wanted = file->info.size;
    file->data = xcalloc(wanted + 1, 1);
    while (file->size < wanted) {
        ssize_t got = pread(fd, file->data + file->size, wanted - file->size, (off_t)file->size);
        if (got == 0 || (got < 0 && errno != EINTR))
            break;
        file->size += got > 0 ? (size_t)got : 0;
    }
    copied_total += file->size;
    return true;
}

static bool map_file(struct mapped_file *file, int fd)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    install_handler();

    // The page of zeros behind the file ends any string that runs off its end.
    size_t size = file->info.size;
    size_t span = (size + 2 * page_size - 1) & ~(page_size - 1);
    void *area = mmap(NULL, span, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return false;
    if (mmap(area, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(area, span);
        return false;
    }
    file->data = area;
    file->size = size;
    file->guard = take_guard();
    file->guard->faulted = false;
    file->guard->limit = (uintptr_t)area + span;
    file->guard->start = (uintptr_t)area;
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
    uint64_t size = file->info.size;
    if (size == 0 || (size <= COPY_FILE_LIMIT && copied_total < COPY_TOTAL_LIMIT))
        return copy_file(file, fd);
    return map_file(file, fd);
}

void mapped_file_init_copy(struct mapped_file *file, struct bytes bytes)
{
    *file = (struct mapped_file){ .data = xmalloc(bytes.size + 1), .size = bytes.size };
    if (bytes.size)
        memcpy(file->data, bytes.data, bytes.size);
    file->data[bytes.size] = 0;
}

void mapped_file_deinit(struct mapped_file *file)
{
    if (file->guard) {
        size_t span = file->guard->limit - file->guard->start;
        pthread_mutex_lock(&unmapping);
        file->guard->start = 0;
        pthread_mutex_unlock(&unmapping);
        munmap(file->data, span);
        file->guard->in_use = false;
    } else {
        if (file->info.size)
            copied_total -= file->size;
        free(file->data);
    }
    *file = (struct mapped_file){ 0 };
}

static size_t resident_file_bytes(void)
{
    char text[128] = "";
    size_t pages = 0;
    AUTO_CLOSE int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (read(fd, text, sizeof text - 1) > 0)
        sscanf(text, "%*u %*u %zu", &pages);
    return pages * page_size;
}

void mapped_files_trim(size_t allowance)
{
    static atomic_size_t after_last_trim;
    if (resident_file_bytes() <= after_last_trim + allowance)
        return;
    pthread_mutex_lock(&unmapping);
    for (struct guard *guard = guards; guard; guard = guard->next) {
        uintptr_t start = guard->start;
        if (start)
            madvise((void *)start, guard->limit - start, MADV_DONTNEED);
    }
    pthread_mutex_unlock(&unmapping);
    after_last_trim = resident_file_bytes();
}

bool mapped_file_changed(const struct mapped_file *file, const char *path)
{
    if (!file->guard)
        return false;
    if (file->guard->faulted)
        return true;
    struct file_info now;
    const struct file_info *then = &file->info;
    if (!file_get_info(path, &now) || now.inode != then->inode || now.device != then->device)
        return false;
    // The time alone would not do: Julia touches a package image whenever it loads one.
    return now.size != then->size;
}

int open_regular_file(const char *path)
{
    // Merely opening a device can have effects, so look first.
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}
