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

static void allow_preloading(string_vec *settings)
{
    // Otherwise a program built with AddressSanitizer refuses to start.
    vec_push(settings,
             xasprintf("ASAN_OPTIONS=verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: ""));
}

bool agent_add_preload(string_vec *settings, struct error *error)
{
    char *preload = preload_setting(error);
    if (!preload)
        return false;
    vec_push(settings, preload);
    allow_preloading(settings);
    return true;
}

void agent_add_companion_preload(string_vec *settings, const char *name)
{
    struct error ignored;
    AUTO_FREE char *agent = agent_library_path(&ignored);
    AUTO_FREE char *path =
        agent ? xasprintf("%.*s%s", (int)(path_basename(agent) - agent), agent, name) : NULL;
    if (!path || strpbrk(path, " :") || access(path, R_OK) != 0)
        return;
    const char *earlier = getenv("LD_PRELOAD") ?: "";
    vec_for_each (setting, settings)
        if (text_starts_with(*setting, "LD_PRELOAD="))
            earlier = *setting + strlen("LD_PRELOAD=");
    vec_push(settings, xasprintf("LD_PRELOAD=%s%s%s", earlier, *earlier ? ":" : "", path));
    allow_preloading(settings);
}
