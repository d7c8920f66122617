// Opens a link in the user's browser.
#pragma once

// $BROWSER, or the desktop's command for opening links; NULL with neither. It may have arguments.
const char *browser_command(void);

// Runs that command, if any, and does not wait for it.
void browser_open(const char *link);
