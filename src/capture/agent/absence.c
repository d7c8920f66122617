#include "capture/agent/absence.h"

#include "os/file.h"
#include "os/linux/proc.h"
#include "os/mapped_file.h"

#include <gelf.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static enum agent_obstacle obstacle_in_elf(Elf *elf)
{
    size_t count = 0;
    if (elf_kind(elf) != ELF_K_ELF)
        return OBSTACLE_NONE;
    if (gelf_getclass(elf) != ELFCLASS64)
        return OBSTACLE_32_BIT;
    if (elf_getphdrnum(elf, &count) != 0 || !count)
        return OBSTACLE_NONE;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(elf, (int)i, &segment) || segment.p_type == PT_INTERP)
            return OBSTACLE_NONE;
    }
    return OBSTACLE_STATIC;
}

static enum agent_obstacle obstacle_in_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return OBSTACLE_NONE;
    if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
        (status.st_mode & S_ISGID && status.st_gid != getgid()))
        return OBSTACLE_SETUID;
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return OBSTACLE_CAPABILITIES;
    AUTO_CLOSE int fd = open_regular_file(path);
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    enum agent_obstacle obstacle = obstacle_in_elf(elf);
    elf_end(elf);
    return obstacle;
}

enum agent_obstacle agent_find_obstacle(const char *program, uint32_t pid,
                                        bool environment_loads_agent)
{
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/exe", pid);
    if (!pid || access(path, F_OK) != 0) {
        free(path);
        path = file_find_program(program);
    }
    enum agent_obstacle obstacle = path ? obstacle_in_file(path) : OBSTACLE_NONE;
    return obstacle != OBSTACLE_NONE || environment_loads_agent ? obstacle : OBSTACLE_ENVIRONMENT;
}

const char *agent_obstacle_clause(enum agent_obstacle obstacle)
{
    static const char *const clauses[] = {
        [OBSTACLE_SETUID] = "it is setuid or setgid",
        [OBSTACLE_CAPABILITIES] = "it has file capabilities",
        [OBSTACLE_32_BIT] = "it is a 32-bit program",
        [OBSTACLE_STATIC] = "it is statically linked",
        [OBSTACLE_ENVIRONMENT] = "it was started without LD_PRELOAD in its environment",
    };
    return clauses[obstacle];
}

char *agent_privileged_successor(uint32_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) && status.is_privileged ? xstrdup(status.name) : NULL;
}
