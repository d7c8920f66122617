// A claim is an event that is named after the file's real path, and exists while its holder does.
// Other machines, and other users' sessions, do not see it.
#include "os/claim.h"

#include "base/hash.h"
#include "base/text.h"
#include "os/path.h"
#include "os/replace_file.h"
#include "os/windows/win32.h"

#include <inttypes.h>

struct claim {
    HANDLE event;
};

static char *event_name(const char *path)
{
    AUTO_FREE char *target = replace_file_target(path);
    const char *name = path_basename(target);
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(name - target), target);
    AUTO_FREE char *real = path_real(folder);
    AUTO_FREE char *whole = xasprintf("%s/%s", real ?: folder, name);
    AUTO_FREE wchar_t *wide = wide_from_utf8(whole);
    CharUpperW(wide);
    return xasprintf("Local\\auger-claim-%016" PRIx64,
                     hash_bytes(wide, wcslen(wide) * sizeof *wide));
}

struct claim *claim_take(const char *path)
{
    struct claim *claim = xcalloc(1, sizeof *claim);
    if (path_is_stream(path))
        return claim;
    AUTO_FREE char *name = event_name(path);
    claim->event = CreateEventA(NULL, TRUE, FALSE, name);
    if (GetLastError() != ERROR_ALREADY_EXISTS)
        return claim;
    claim_release(claim);
    return NULL;
}

// No descriptor can be lent here, so this only tests for another's claim.
bool claim_take_for(int folder_fd, const char *path)
{
    (void)folder_fd;
    struct claim *claim = claim_take(path);
    bool is_free = claim;
    claim_release(claim);
    return is_free;
}

// The claim is on the name, whichever file has it.
void claim_follow(struct claim *claim, int fd)
{
    (void)claim;
    (void)fd;
}

void claim_release(struct claim *claim)
{
    if (claim)
        close_handle_pointee(&claim->event);
    free(claim);
}
