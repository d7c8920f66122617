// Opening \\host\share signs the user in to that host, and a stranger's profile can name any path.
// So a share is reached only once the user or the system has named it. Pipes, as \\.\pipe, count
// too.
#include "base/vec.h"
#include "base/windows_path.h"
#include "os/thread.h"
#include "os/windows/win32.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static string_vec known;

// "//host/share", which the caller frees; NULL for a path that is not on one.
static char *share_of(const char *path)
{
    if (strspn(path, "/\\") < 2)
        return NULL;
    char *share = xstrdup(path);
    path_turn_backslashes(share);
    char *slash = strchr(share + 2, '/');
    if (slash)
        *strchrnul(slash + 1, '/') = 0;
    return share;
}

static bool look_up(const char *path, bool add)
{
    AUTO_FREE char *share = share_of(path);
    if (!share)
        return true;
    bool is_known = false;
    pthread_mutex_lock(&lock);
    vec_for_each (other, &known)
        is_known |= strcasecmp(*other, share) == 0;
    if (add && !is_known)
        vec_push(&known, xstrdup(share));
    pthread_mutex_unlock(&lock);
    return is_known;
}

void share_allow(const char *path)
{
    look_up(path, true);
}

bool share_is_allowed(const char *path)
{
    return look_up(path, false);
}
