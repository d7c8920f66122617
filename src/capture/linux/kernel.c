#include "capture/linux/kernel.h"

#include "arch/arch.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

int64_t kernel_tick_ns(void)
{
    struct timespec step = { 0 };
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    // A kernel that is emulated may claim any precision.
    return step.tv_nsec >= NS_PER_MS / 2 ? step.tv_nsec : 10 * NS_PER_MS;
}

bool kernel_setting(const char *name, int64_t *value)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
    AUTO_VEC buffer content = { 0 };
    if (!file_read(path, 4096, &content))
        return false;
    char *text = buffer_text(&content);
    return text_parse_i64(strsep(&text, "\n"), value);
}

int64_t kernel_page_fault_ns(void)
{
    enum {
        PAGES = 512
    };
    size_t size = PAGES * arch_page_size();
    uint8_t *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NS_PER_US;
    madvise(pages, size, MADV_NOHUGEPAGE);
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t offset = 0; offset < size; offset += arch_page_size())
        ((volatile uint8_t *)pages)[offset] = 1;
    int64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    munmap(pages, size);
    return MAX(spent_ns / PAGES, 1);
}

int kernel_system_call_rank(long number)
{
    static const long likeliest_first[] = {
        SYS_read,
        SYS_write,
        SYS_munmap,
        SYS_madvise,
        SYS_pread64,
        SYS_pwrite64,
        SYS_getrandom,
        SYS_mmap,
        SYS_mremap,
        SYS_brk,
        SYS_mprotect,
        SYS_readv,
        SYS_writev,
        SYS_recvfrom,
        SYS_sendto,
        SYS_recvmsg,
        SYS_sendmsg,
        SYS_clone,
        SYS_sendfile,
        SYS_copy_file_range,
        SYS_process_vm_readv,
        SYS_getdents64,
        SYS_fsync,
        SYS_fallocate,
        SYS_ftruncate,
        SYS_unlinkat,
        SYS_openat,
        SYS_close,
        SYS_ioctl,
        SYS_mlock,
        -1,
        SYS_clone3,
        SYS_splice,
        SYS_preadv,
        SYS_pwritev,
        SYS_msync,
        SYS_fdatasync,
        SYS_futex,
        SYS_sched_yield,
        SYS_clock_nanosleep,
        SYS_wait4,
        SYS_ppoll,
        SYS_epoll_pwait,
        SYS_newfstatat,
    };
    for (size_t rank = 0; rank < ARRAY_LEN(likeliest_first); rank++)
        if (likeliest_first[rank] == number)
            return (int)rank;
    return -1;
}

int64_t kernel_running_threads(void)
{
    // Three averages come first: "0.20 0.18 0.12 1/80 11206".
    AUTO_VEC buffer text = { 0 };
    file_read("/proc/loadavg", 4096, &text);
    const char *line = buffer_text(&text), *slash = strchr(line, '/');
    const char *field = slash ? memrchr(line, ' ', (size_t)(slash - line)) : NULL;
    return field ? strtoll(field, NULL, 10) : 0;
}

double kernel_share_against_own(uint32_t tid)
{
    const double per_step_of_niceness = 1.25;
    errno = 0;
    int steps = getpriority(PRIO_PROCESS, 0) - getpriority(PRIO_PROCESS, tid);
    return errno ? 0 : pow(per_step_of_niceness, steps);
}
