// Finds the user at the other end of a local TCP connection, in the kernel's table of sockets.
#include "os/socket.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The fields of a row of /proc/net/tcp.
enum {
    LOCAL_ADDRESS = 1,
    REMOTE_ADDRESS = 2,
    OWNER = 7
};

static unsigned long port_in(const char *address)
{
    const char *colon = strchr(address, ':');
    return colon ? strtoul(colon + 1, NULL, 16) : 0;
}

static bool table_shows_other_user(const char *path, uint16_t from_port, uint16_t to_port)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return false;
    bool found = false;
    char row[256];
    while (!found && fgets(row, sizeof row, table)) {
        char *fields[OWNER + 1], *rest = NULL;
        for (size_t i = 0; i <= OWNER; i++)
            fields[i] = strtok_r(i ? NULL : row, " ", &rest);
        unsigned long owner = fields[OWNER] ? strtoul(fields[OWNER], NULL, 10) : 0;
        found = owner && owner != geteuid() && port_in(fields[LOCAL_ADDRESS]) == from_port &&
                port_in(fields[REMOTE_ADDRESS]) == to_port;
    }
    fclose(table);
    return found;
}

bool socket_peer_is_another_user(int socket)
{
    // The port has the same place in an IPv4 address.
    struct sockaddr_in6 own = { 0 }, peer = { 0 };
    if (getsockname(socket, (struct sockaddr *)&own, &(socklen_t){ sizeof own }) != 0 ||
        getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){ sizeof peer }) != 0)
        return true;
    uint16_t from_port = ntohs(peer.sin6_port), to_port = ntohs(own.sin6_port);
    return table_shows_other_user("/proc/net/tcp", from_port, to_port) ||
           table_shows_other_user("/proc/net/tcp6", from_port, to_port);
}
