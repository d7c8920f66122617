// The server's socket, and which names it answers to.
#pragma once

#include "base/error.h"

// Listens on `*port`, or on the next free one, and updates it. Port 0 means any. Returns the
// socket, or -1.
int listener_open(const char *host, uint16_t *port, struct error *error);
bool listener_is_loopback(int socket);

// What a link calls the host: "[::1]" for "::1", and the machine's name for "0.0.0.0". The caller
// frees it.
char *listener_link_host(const char *host);

// Whether a Host header names this server. Another site can point a name of its own at this machine
// to read the answers, but not an address or "localhost". Any port will do, since a tunnel may
// change it.
bool listener_accepts_host(const char *header, const char *link_host);
