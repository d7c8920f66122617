// The functions of libmicrohttpd that the server calls. The library is loaded at the first call:
// linked in, it and its TLS libraries would add 2.5 ms and 3 MB to the start of every command.
#include "base/fatal.h"
#include "os/library.h"

#include <microhttpd.h>

#define LIBRARY "libmicrohttpd.so.12"

static void *find_function(const char *name)
{
    void *function = library_function(LIBRARY, name);
    if (!function)
        fatal("cannot load %s from " LIBRARY ", which serves the page; install libmicrohttpd",
              name);
    return function;
}

#define REAL(name) ((__typeof__(name) *)find_function(#name))

struct MHD_Daemon *MHD_start_daemon(unsigned flags, uint16_t port, MHD_AcceptPolicyCallback accept,
                                    void *accept_state, MHD_AccessHandlerCallback handle,
                                    void *handle_state, ...)
{
    va_list options;
    va_start(options, handle_state);
    struct MHD_Daemon *daemon =
        REAL(MHD_start_daemon_va)(flags, port, accept, accept_state, handle, handle_state, options);
    va_end(options);
    return daemon;
}

void MHD_stop_daemon(struct MHD_Daemon *daemon)
{
    REAL(MHD_stop_daemon)(daemon);
}

const union MHD_ConnectionInfo *MHD_get_connection_info(struct MHD_Connection *connection,
                                                        enum MHD_ConnectionInfoType type, ...)
{
    return REAL(MHD_get_connection_info)(connection, type);
}

int MHD_get_connection_values(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                              MHD_KeyValueIterator visit, void *state)
{
    return REAL(MHD_get_connection_values)(connection, kind, visit, state);
}

const char *MHD_lookup_connection_value(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                        const char *key)
{
    return REAL(MHD_lookup_connection_value)(connection, kind, key);
}

struct MHD_Response *MHD_create_response_from_buffer(size_t size, void *body,
                                                     enum MHD_ResponseMemoryMode mode)
{
    return REAL(MHD_create_response_from_buffer)(size, body, mode);
}

enum MHD_Result MHD_add_response_header(struct MHD_Response *response, const char *header,
                                        const char *content)
{
    return REAL(MHD_add_response_header)(response, header, content);
}

enum MHD_Result MHD_queue_response(struct MHD_Connection *connection, unsigned status,
                                   struct MHD_Response *response)
{
    return REAL(MHD_queue_response)(connection, status, response);
}

void MHD_destroy_response(struct MHD_Response *response)
{
    REAL(MHD_destroy_response)(response);
}
