#include "web/listener.h"

#include "base/text.h"
#include "os/socket.h"
#include "os/system.h"

#include <strings.h>

char *listener_link_host(const char *host)
{
    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        return system_host_name();
    return strchr(host, ':') ? xasprintf("[%s]", host) : xstrdup(host);
}

bool listener_accepts_host(const char *header, const char *link_host)
{
    bool bracketed = header[0] == '[';
    size_t length = strcspn(header + bracketed, bracketed ? "]" : ":");
    AUTO_FREE char *name = xstrndup(header + bracketed, length);
    const char *port = header + bracketed + length;
    if (bracketed && *port++ != ']')
        return false;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    return socket_is_numeric_address(name, bracketed) || strcasecmp(name, "localhost") == 0 ||
           strcasecmp(name, link_host) == 0;
}
