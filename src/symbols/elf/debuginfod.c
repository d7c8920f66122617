#include "symbols/elf/debuginfod.h"

#include "base/text.h"
#include "os/interrupt.h"
#include "os/library.h"
#include "os/progress.h"

#include <errno.h>
#include <unistd.h>

// It brings in some thirty other libraries, which would slow the start of every command.
#define CLIENT_LIBRARY "libdebuginfod.so.1"
// The client's own default is 90 seconds, and it tries three times.
#define DEFAULT_TIMEOUT_SECONDS "10"

static const struct finding_kind fetch_failed = {
    "debuginfod-failed", SEVERITY_WARNING,
    "The debug files of {subject} and any later binaries were not fetched: {detail}."
};

typedef int progress_function(void *client, long done, long total);

struct debuginfod {
    struct profile *profile;
    void *client;
    int (*find)(void *client, const char *id, int id_size, char **path);
    void (*end)(void *client);
    bool has_failed;
};

// There is one terminal, so there is one of these.
static const char *shown_name;

struct debuginfod *debuginfod_create(struct profile *profile)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    setenv("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_SECONDS, 0);
    return xmemdup(&(struct debuginfod){ .profile = profile }, sizeof(struct debuginfod));
}

void debuginfod_destroy(struct debuginfod *servers)
{
    if (servers && servers->client)
        servers->end(servers->client);
    free(servers);
}

// The client gives up when this returns other than 0.
static int show_progress(void *client, long done, long total)
{
    (void)client;
    AUTO_FREE char *text =
        total > 0 && done <= total
            ? xasprintf("fetching debug information for %s, %ld%%", shown_name, done * 100 / total)
            : xasprintf("fetching debug information for %s", shown_name);
    progress_set_detail(text);
    return interrupt_is_pending();
}

static bool connect_client(struct debuginfod *servers)
{
    void *(*begin)(void) = library_function(CLIENT_LIBRARY, "debuginfod_begin");
    void (*set_progress)(void *, progress_function *) =
        library_function(CLIENT_LIBRARY, "debuginfod_set_progressfn");
    servers->find = library_function(CLIENT_LIBRARY, "debuginfod_find_debuginfo");
    servers->end = library_function(CLIENT_LIBRARY, "debuginfod_end");
    servers->client = set_progress ? begin() : NULL;
    if (servers->client)
        set_progress(servers->client, show_progress);
    return servers->client;
}

static char *fail(struct debuginfod *servers, const char *for_path, const char *cause)
{
    servers->has_failed = true;
    profile_add_finding(servers->profile,
                        (struct finding){ &fetch_failed, for_path, cause, { 0 } });
    return NULL;
}

char *debuginfod_fetch(struct debuginfod *servers, const char *build_id, const char *for_path)
{
    // The id may be from a profile, and becomes part of a URL and of a path.
    size_t length = strspn(build_id, "0123456789abcdef");
    if (!servers || servers->has_failed || !length || length > 128 || build_id[length])
        return NULL;
    if (!servers->client && !connect_client(servers))
        return fail(servers, for_path,
                    CLIENT_LIBRARY " is missing. Install elfutils' debuginfod client, or unset "
                                   "DEBUGINFOD_URLS");
    shown_name = path_basename(for_path);
    char *path = NULL;
    int result = servers->find(servers->client, build_id, 0, &path);
    progress_set_detail(NULL);
    if (result >= 0) {
        close(result);
        return path;
    }
    if (interrupt_is_pending())
        return fail(servers, for_path, "the download was interrupted");
    if (result == -ENOENT)
        return NULL;
    AUTO_FREE char *cause = xasprintf("%s. Check DEBUGINFOD_URLS and the cache's folder, or raise "
                                      "DEBUGINFOD_TIMEOUT",
                                      strerror(-result));
    return fail(servers, for_path, cause);
}
