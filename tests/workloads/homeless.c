// Runs code that has no file to its name. `heavy` has three quarters of the time.
// Build it once as a library, and once with -DLOADER:
//
//     loader memfd|closed-memfd|unlinked|copied|moved LIBRARY [SECONDS]
#include "burn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define PAGE 4096UL

#ifndef LOADER
static SEPARATE void heavy(long steps)
{
    burn_steps(3 * steps);
}

static SEPARATE void light(long steps)
{
    burn_steps(steps);
}

// Calls nothing outside, so a copy of it runs anywhere.
SEPARATE void drive(long steps)
{
    heavy(steps);
    light(steps);
}
#else
static int copy_into(int fd, const char *path)
{
    int original = open(path, O_RDONLY);
    while (sendfile(fd, original, NULL, 1 << 20) > 0)
        continue;
    close(original);
    return fd;
}

// As a packer's stub would: the library's image, in memory that no file backs.
static void *copy_image(void *function, int fd)
{
    Dl_info library;
    dladdr(function, &library);
    const ElfW(Ehdr) *header = library.dli_fbase;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
    char *copy = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            pread(fd, copy + segments[i].p_vaddr, segments[i].p_filesz,
                  (off_t)segments[i].p_offset);
    mprotect(copy, 1 << 20, PROT_READ | PROT_EXEC);
    return copy + ((char *)function - (char *)header);
}

static void move_code(void *function)
{
    char *start = (char *)((uintptr_t)function & -PAGE), saved[PAGE];
    memcpy(saved, start, PAGE);
    mmap(start, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(start, saved, PAGE);
    mprotect(start, PAGE, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
    const char *how = argv[1], *path = argv[2];
    int fd = strstr(how, "memfd")           ? copy_into(memfd_create("plugin", 0), path)
             : strcmp(how, "unlinked") == 0 ? copy_into(open("copy", O_RDWR | O_CREAT, 0700), path)
                                            : open(path, O_RDONLY);
    unlink("copy");
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    void (*drive)(long) = dlsym(dlopen(name, RTLD_NOW), "drive");
    if (strcmp(how, "closed-memfd") == 0)
        close(fd);
    if (strcmp(how, "copied") == 0)
        drive = copy_image(drive, fd);
    if (strcmp(how, "moved") == 0)
        move_code(drive);
    puts("ready");
    fflush(stdout);
    while (thread_cpu_seconds() < (argc > 3 ? atof(argv[3]) : 0.2))
        for (int i = 0; i < 10; i++)
            drive(random() % 200000); // equal rounds could fall in with the sampling period
    return 0;
}
#endif
