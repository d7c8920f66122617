// Who is at the other end of a connection.
#pragma once

#include <stdbool.h>

// Whether the peer of a TCP socket is an ordinary user of this machine other than this one. Root
// could read the secret anyway, and relays such as WSL's run as root.
bool peer_is_another_user(int socket);
