// Reads the kernel's text files.
#include "arch/agent_arch.h"
#include "core/agent.h"

#include <fcntl.h>
#include <string.h>

bool agent_read_lines(const char *path, char *room, size_t size, agent_line_taker *take,
                      void *context)
{
    long fd = raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t held = 0;
    bool is_rest = false; // of a line that was too long
    for (long got; (got = raw_syscall(SYS_read, fd, room + held, size - held)) > 0;) {
        char *line = room, *limit = room + held + got;
        for (char *end; (end = memchr(line, '\n', limit - line)); line = end + 1) {
            *end = 0;
            if (!is_rest)
                take(line, context);
            is_rest = false;
        }
        held = limit - line;
        memmove(room, line, held);
        if (held == size) {
            room[size - 1] = 0;
            if (!is_rest)
                take(room, context);
            is_rest = true;
            held = 0;
        }
    }
    raw_syscall(SYS_close, fd);
    return true;
}

uint64_t agent_take_number(const char **text, unsigned base)
{
    uint64_t value = 0;
    for (char digit; (digit = **text) && ((*text)++, digit != ' ' && digit != '-' && digit != ':');)
        value = value * base + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}
