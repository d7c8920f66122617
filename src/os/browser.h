// Opens a link in the user's browser.
#pragma once

// Runs $BROWSER, or xdg-open on a desktop, and does not wait for it. Does nothing without either.
void browser_open(const char *link);
