#include "capture/agent/absence.h"

#include "os/file.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static bool is_static(int fd, const Elf64_Ehdr *header)
{
    for (uint64_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr part;
        if (pread(fd, &part, sizeof part, (off_t)(header->e_phoff + i * sizeof part)) !=
                sizeof part ||
            part.p_type == PT_INTERP)
            return false;
    }
    return true;
}

static const char *reason_in_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
        (status.st_mode & S_ISGID && status.st_gid != getgid()))
        return "it is setuid or setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "it has file capabilities";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf64_Ehdr header;
    if (fd < 0 || read(fd, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return "it is a 32-bit program";
    return is_static(fd, &header) ? "it is statically linked" : NULL;
}

const char *unseen_reason(const char *program, uint32_t pid, bool environment_loads_agent)
{
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/exe", pid);
    if (!pid || access(path, F_OK) != 0) {
        free(path);
        path = file_find_program(program);
    }
    const char *reason = path ? reason_in_file(path) : NULL;
    if (reason || environment_loads_agent)
        return reason;
    return "it was started without LD_PRELOAD in its environment";
}
