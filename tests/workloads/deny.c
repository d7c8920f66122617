// Runs a command under a seccomp filter, as a container does: deny CALL[,CALL...] COMMAND...
// The calls fail with EPERM. With "kill" in the list, they end the process instead.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(name)        \
    {                     \
#name, SYS_##name \
    }

static const struct {
    const char *name;
    unsigned number;
} calls[] = { CALL(perf_event_open), CALL(process_vm_readv), CALL(timer_create) };

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    unsigned answer =
        strstr(argv[1], "kill") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;
    struct sock_filter steps[16] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                              offsetof(struct seccomp_data, nr)) };
    unsigned short count = 1;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (!strstr(argv[1], calls[i].name))
            continue;
        steps[count++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, 0, 1);
        steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, answer);
    }
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ count, steps }) == 0)
        execvp(argv[2], argv + 2);
    perror("deny");
    return 2;
}
