// The names that the server answers to.
#pragma once

#include <stdbool.h>

// What a link calls the host: "[::1]" for "::1", and the machine's name for "0.0.0.0". The caller
// frees it.
char *listener_link_host(const char *host);

// Whether a Host header names this server. Another site can point a name of its own at this machine
// to read the answers, but not an address or "localhost". Any port will do, since a tunnel may
// change it.
bool listener_accepts_host(const char *header, const char *link_host);
