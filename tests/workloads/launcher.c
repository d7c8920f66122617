// A launcher of juliaup's shape, to be linked statically: it leaves a daemon behind, and becomes
// the command. With -DBUSY=SECONDS it first works for that long.
#include "burn.h"

#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argc;
#ifdef BUSY
    burn_seconds(BUSY);
#endif
    if (fork() == 0) {
        if (fork() == 0)
            usleep(5000);
        return 0;
    }
    wait(NULL);
    execv(argv[1], argv + 1);
    return 127;
}
