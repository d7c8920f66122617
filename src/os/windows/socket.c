// A SOCKET is a handle, and handles have only 32 bits that count, so an int holds one.
#include "os/socket.h"

#include "os/windows/win32.h"

#include <ws2tcpip.h>

#include <iphlpapi.h>

enum {
    PORTS_TO_TRY = 1000
};

static void start_winsock(void)
{
    WSAStartup(MAKEWORD(2, 2), &(WSADATA){ 0 });
}

static bool resolve(const char *host, SOCKADDR_INET *address, struct error *error)
{
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found = NULL;
    if (getaddrinfo(host, NULL, &hints, &found) != 0)
        return error_set(error, "cannot listen on '%s': no such host is known", host);
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found; other; other = other->ai_next)
        if (chosen->ai_family != AF_INET && other->ai_family == AF_INET)
            chosen = other;
    memcpy(address, chosen->ai_addr, MIN(chosen->ai_addrlen, sizeof *address));
    freeaddrinfo(found);
    return true;
}

// Returns 0 or Winsock's error. SO_REUSEADDR would let another program take the port over.
static int try_listen(SOCKADDR_INET *address, SOCKET *listener)
{
    *listener = WSASocketW(address->si_family, SOCK_STREAM, 0, NULL, 0,
                           WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (*listener == INVALID_SOCKET)
        return WSAGetLastError();
    int size = address->si_family == AF_INET ? sizeof address->Ipv4 : sizeof address->Ipv6;
    setsockopt(*listener, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, (char *)&(BOOL){ TRUE }, sizeof(BOOL));
    if (ioctlsocket(*listener, FIONBIO, &(u_long){ 1 }) == 0 &&
        bind(*listener, (SOCKADDR *)address, size) == 0 && listen(*listener, SOMAXCONN) == 0 &&
        getsockname(*listener, (SOCKADDR *)address, &size) == 0)
        return 0;
    int failure = WSAGetLastError();
    closesocket(*listener);
    return failure;
}

// The port has the same place in both kinds of address.
int socket_listen(const char *host, uint16_t *port, struct error *error)
{
    start_winsock();
    SOCKADDR_INET address = { 0 };
    if (!resolve(host, &address, error))
        return -1;
    // Hyper-V and WSL reserve ranges of ports, which are then refused as forbidden.
    int failure = WSAEADDRINUSE, last = MIN(*port + PORTS_TO_TRY, UINT16_MAX);
    for (int tried = *port; tried <= last && (failure == WSAEADDRINUSE || failure == WSAEACCES);
         tried++) {
        address.Ipv4.sin_port = htons((uint16_t)tried);
        SOCKET listener;
        failure = try_listen(&address, &listener);
        if (!failure) {
            *port = ntohs(address.Ipv4.sin_port);
            return (int)listener;
        }
    }
    error_format(error,
                 "cannot listen on %s, port %u: Winsock error %d; choose another --host or --port",
                 host, *port, failure);
    return -1;
}

bool socket_is_loopback(int socket)
{
    SOCKADDR_INET address = { 0 };
    getsockname((SOCKET)socket, (SOCKADDR *)&address, &(int){ sizeof address });
    if (address.si_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address.Ipv6.sin6_addr);
    return ntohl(address.Ipv4.sin_addr.s_addr) >> 24 == 127;
}

// The process at this machine's end of a connection from one port to another, or 0.
static DWORD owner_of_connection(ADDRESS_FAMILY family, USHORT from_port, USHORT to_port)
{
    DWORD size = 0;
    GetExtendedTcpTable(NULL, &size, FALSE, family, TCP_TABLE_OWNER_PID_CONNECTIONS, 0);
    size += 64 << 10; // for connections made meanwhile
    AUTO_FREE void *table = xcalloc(size, 1);
    if (GetExtendedTcpTable(table, &size, FALSE, family, TCP_TABLE_OWNER_PID_CONNECTIONS, 0))
        return 0;
    const MIB_TCPROW_OWNER_PID *v4 = ((MIB_TCPTABLE_OWNER_PID *)table)->table;
    const MIB_TCP6ROW_OWNER_PID *v6 = ((MIB_TCP6TABLE_OWNER_PID *)table)->table;
    bool is_v4 = family == AF_INET;
    for (DWORD i = 0; i < *(DWORD *)table; i++)
        if ((USHORT)(is_v4 ? v4[i].dwLocalPort : v6[i].dwLocalPort) == from_port &&
            (USHORT)(is_v4 ? v4[i].dwRemotePort : v6[i].dwRemotePort) == to_port)
            return is_v4 ? v4[i].dwOwningPid : v6[i].dwOwningPid;
    return 0;
}

union token_user {
    TOKEN_USER token;
    char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
};

static bool read_user(HANDLE process, union token_user *user)
{
    AUTO_HANDLE HANDLE token = NULL;
    return OpenProcessToken(process, TOKEN_QUERY, &token) &&
           GetTokenInformation(token, TokenUser, user, sizeof *user, &(DWORD){ 0 });
}

// A process whose user cannot be read is another's.
bool socket_peer_is_another_user(int socket)
{
    SOCKADDR_INET own = { 0 }, peer = { 0 };
    if (getsockname((SOCKET)socket, (SOCKADDR *)&own, &(int){ sizeof own }) != 0 ||
        getpeername((SOCKET)socket, (SOCKADDR *)&peer, &(int){ sizeof peer }) != 0)
        return true;
    DWORD pid = owner_of_connection(own.si_family, peer.Ipv4.sin_port, own.Ipv4.sin_port);
    if (!pid)
        return false;
    AUTO_HANDLE HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
    union token_user ours, theirs;
    return !process || !read_user(GetCurrentProcess(), &ours) || !read_user(process, &theirs) ||
           !EqualSid(ours.token.User.Sid, theirs.token.User.Sid);
}

bool socket_is_numeric_address(const char *text, bool is_ipv6)
{
    start_winsock();
    struct in6_addr address;
    return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text, &address) == 1;
}
