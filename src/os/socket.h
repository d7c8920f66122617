// The TCP socket that the web server listens on.
#pragma once

#include "base/error.h"

// Listens on `*port`, or on the next free one, and updates it. Port 0 means any. Returns the
// socket, which does not block, or -1.
int socket_listen(const char *host, uint16_t *port, struct error *error);
bool socket_is_loopback(int socket);

// Whether the peer of a connection is an ordinary user of this machine other than this one. Root
// does not count: it can read any secret anyway, and relays such as WSL's run as root.
bool socket_peer_is_another_user(int socket);

bool socket_is_numeric_address(const char *text, bool is_ipv6);
