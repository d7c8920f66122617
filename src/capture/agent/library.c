// Where the agent's library is installed.
#include "capture/agent/source.h"

#include "base/text.h"
#include "os/path.h"

#include <unistd.h>

char *agent_library_path(struct error *error)
{
    AUTO_FREE char *folder = path_of_own_program();
    if (!folder) {
        error_format(error, "cannot find " AGENT_FILE_NAME " without /proc; mount it");
        return NULL;
    }
    *strrchr(folder, '/') = 0;
    static const char *const places[] = { "", "/../lib/auger" };
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *path = xasprintf("%s%s/" AGENT_FILE_NAME, folder, places[i]);
        char *found = access(path, R_OK) == 0 ? path_real(path) : NULL;
        if (found)
            return found;
    }
    error_format(error,
                 AGENT_FILE_NAME " is in neither %s nor %s/../lib/auger; copy it there from the "
                                 "build folder",
                 folder, folder);
    return NULL;
}

static char *preload_setting(struct error *error)
{
    AUTO_FREE char *path = agent_library_path(error);
    if (!path)
        return NULL;
    if (strpbrk(path, " :")) {
        error_format(error,
                     "%s cannot be preloaded, since its path has a space or a colon; move Auger "
                     "to another folder",
                     path);
        return NULL;
    }
    // An outer recorder may have put another installation's agent there, and two would collide.
    AUTO_FREE char *own = xasprintf("%s", getenv("LD_PRELOAD") ?: "");
    AUTO_VEC buffer kept = { 0 };
    for (char *rest = own, *entry; (entry = strsep(&rest, " :"));)
        if (*entry && !text_equal(path_basename(entry), AGENT_FILE_NAME))
            buffer_printf(&kept, "%s:", entry);
    return xasprintf("LD_PRELOAD=%s%s", buffer_text(&kept), path);
}

bool agent_add_preload(string_vec *settings, struct error *error)
{
    char *preload = preload_setting(error);
    if (!preload)
        return false;
    vec_push(settings, preload);
    // Otherwise a program built with AddressSanitizer refuses to start.
    vec_push(settings,
             xasprintf("ASAN_OPTIONS=verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: ""));
    return true;
}
