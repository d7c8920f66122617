#include "os/system.h"

#include "os/path.h"
#include "os/windows/win32.h"

#include <bcrypt.h>
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>

// MinGW would expand wildcards in every word: in a pattern too, and in a recorded command's.
int _dowildcard = 0;

static BOOL WINAPI restore_console_on_request(DWORD kind)
{
    (void)kind;
    console_restore();
    return FALSE;
}

static void finish(void)
{
    fflush(stdout);
    console_restore();
}

void system_prepare(void)
{
    // A profile may be piped, and text has the same bytes as on Linux.
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    console_prepare();
    SetConsoleCtrlHandler(restore_console_on_request, TRUE);
    atexit(finish);

    free(path_real(".")); // which allows the working folder's share
    for (int i = 0; i < __argc; i++) {
        share_allow(__argv[i]);
        const char *equals = strchr(__argv[i], '=');
        share_allow(equals ? equals + 1 : "");
    }
}

char *system_host_name(void)
{
    char name[256] = "";
    GetComputerNameExA(ComputerNameDnsHostname, name, &(DWORD){ sizeof name });
    return xstrdup(name);
}

const char *system_kernel_symbols(const char *build_id)
{
    (void)build_id;
    return NULL;
}

bool system_random_bytes(void *out, size_t size)
{
    if (BCryptGenRandom(NULL, out, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0)
        return true;
    errno = EIO;
    return false;
}

// Windows has none of the limits, signals and settings that the rest are for.

void system_lift_limits(void)
{
}

void allocator_keep_freed_memory(void)
{
}

void allocator_release_large_blocks(void)
{
}

void allocator_return_free_memory(void)
{
}

void allocator_grow_in_large_steps(void)
{
}
