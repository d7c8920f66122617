#include "os/browser.h"

#include "os/windows/win32.h"

#include <shellapi.h>

static const char *chosen_browser(void)
{
    const char *command = getenv("BROWSER");
    return command && *command ? command : NULL;
}

const char *browser_command(void)
{
    return chosen_browser() ?: "explorer";
}

void browser_open(const char *link)
{
    if (!chosen_browser()) {
        ShellExecuteA(NULL, "open", link, NULL, NULL, SW_SHOWNORMAL);
        return;
    }
    AUTO_FREE char *text = xasprintf("%s \"%s\"", chosen_browser(), link);
    AUTO_FREE wchar_t *line = wide_from_utf8(text);
    PROCESS_INFORMATION started;
    // Without a console, Ctrl-C does not reach it.
    if (CreateProcessW(NULL, line, NULL, NULL, FALSE, DETACHED_PROCESS, NULL, NULL,
                       &(STARTUPINFOW){ .cb = sizeof(STARTUPINFOW) }, &started)) {
        CloseHandle(started.hThread);
        CloseHandle(started.hProcess);
    }
}
