#include "os/system.h"

#include "os/file.h"

#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

char *system_host_name(void)
{
    char name[HOST_NAME_MAX + 2] = "";
    gethostname(name, sizeof name - 1);
    return xstrdup(name);
}

const char *system_kernel_symbols(const char *build_id)
{
    AUTO_VEC buffer notes = { 0 };
    AUTO_VEC buffer in_hex = { 0 };
    file_read("/sys/kernel/notes", 1 << 20, &notes);
    vec_for_each (byte, &notes)
        buffer_printf(&in_hex, "%02x", *byte);
    return *build_id && strstr(buffer_text(&in_hex), build_id) ? "/proc/kallsyms" : NULL;
}

bool system_random_bytes(void *out, size_t size)
{
    return getrandom(out, size, 0) == (ssize_t)size;
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

// An exec resets a handler, whereas it would pass SIG_IGN on.
void system_prepare(void)
{
    struct sigaction inherited;
    if (sigaction(SIGXFSZ, NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
        sigaction(SIGXFSZ, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_RESTART },
                  NULL);
}

void system_lift_limits(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

// Only glibc has these settings.
void allocator_keep_freed_memory(void)
{
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

#ifdef M_MMAP_THRESHOLD
// Page faults would take a third of a report on a few megabytes. glibc serves even large blocks
// from the heap for as long as it has room.
static void start_heap_on_huge_pages(void)
{
    enum {
        ROOM = 14 << 20
    };
    mallopt(M_MMAP_THRESHOLD, ROOM + (1 << 20));
    mallopt(M_TRIM_THRESHOLD, 2 * ROOM);
    char *volatile room = malloc(ROOM);
    if (room)
        madvise(room - (uintptr_t)room % (size_t)getpagesize(), ROOM, MADV_HUGEPAGE);
    free(room);
}
#endif

void allocator_release_large_blocks(void)
{
#ifdef M_MMAP_THRESHOLD
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_heap_on_huge_pages);
    // This is glibc's first value. Setting it stops glibc from raising it.
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
}

void allocator_grow_in_large_steps(void)
{
#ifdef M_TOP_PAD
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TOP_PAD, 16 << 20);
#endif
}

void allocator_return_free_memory(void)
{
#ifdef M_TRIM_THRESHOLD
    malloc_trim(0);
#endif
}
