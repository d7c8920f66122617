// Runs the web UI for `auger web` and for `auger record --web`.
#pragma once

#include "web/server.h"

// Prints the link on the standard output, and serves until Ctrl-C, SIGTERM or SIGHUP, or until
// `lifeline` closes. That descriptor may be -1. Returns the exit code.
int serve(const struct web_options *options, bool open_browser, int lifeline);

// Serves a file that is yet to be recorded, from a process that is no child of this one and in no
// terminal's reach, so that neither the recorder nor the program notices it. The server lasts until
// the returned descriptor closes. On failure this says why and returns -1.
int serve_in_background(char *path);
// Keeps this process, and so the background server, until Ctrl-C, SIGTERM or SIGHUP.
void serve_until_interrupted(void);
