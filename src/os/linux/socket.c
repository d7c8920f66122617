#include "os/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

enum {
    PORTS_TO_TRY = 1000
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static uint16_t *port_field(union socket_address *address)
{
    return address->any.sa_family == AF_INET6 ? &address->v6.sin6_port : &address->v4.sin_port;
}

static bool resolve(const char *host, union socket_address *address, socklen_t *size,
                    struct error *error)
{
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found = NULL;
    int failure = getaddrinfo(host, NULL, &hints, &found);
    if (failure)
        return error_set(error, "cannot listen on '%s': %s", host, gai_strerror(failure));
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found; other; other = other->ai_next)
        if (chosen->ai_family != AF_INET && other->ai_family == AF_INET)
            chosen = other;
    *size = MIN(chosen->ai_addrlen, sizeof *address);
    memcpy(address, chosen->ai_addr, *size);
    freeaddrinfo(found);
    return true;
}

static int try_listen(union socket_address *address, socklen_t size)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(fd, &address->any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &address->any, &size) == 0)
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

int socket_listen(const char *host, uint16_t *port, struct error *error)
{
    union socket_address address = { 0 };
    socklen_t size = 0;
    if (!resolve(host, &address, &size, error))
        return -1;
    int last = MIN(*port + PORTS_TO_TRY, UINT16_MAX);
    for (int tried = *port; tried <= last; tried++) {
        *port_field(&address) = htons((uint16_t)tried);
        int fd = try_listen(&address, size);
        if (fd >= 0) {
            *port = ntohs(*port_field(&address));
            return fd;
        }
        if (errno != EADDRINUSE)
            break;
    }
    error_format(error, "cannot listen on %s, port %u: %s; choose another --host or --port", host,
                 *port, strerror(errno));
    return -1;
}

bool socket_is_loopback(int socket)
{
    union socket_address address = { 0 };
    socklen_t size = sizeof address;
    getsockname(socket, &address.any, &size);
    if (address.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr);
    return ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

bool socket_is_numeric_address(const char *text, bool is_ipv6)
{
    struct in6_addr address;
    return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text, &address) == 1;
}
