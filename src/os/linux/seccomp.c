#include "os/linux/seccomp.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool seccomp_kills(long number)
{
    pid_t tester = prctl(PR_GET_SECCOMP) > 0 ? fork() : -1;
    if (tester == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(number, -1L, -1L, -1L, -1L, -1L, -1L);
        _exit(0);
    }
    int status;
    return tester > 0 && waitpid(tester, &status, 0) == tester && WIFSIGNALED(status) &&
           WTERMSIG(status) == SIGSYS;
}
