#include "web/server.h"

#include "base/text.h"
#include "os/socket.h"
#include "os/system.h"
#include "os/thread.h"
#include "web/api.h"
#include "web/listener.h"
#include "web/page.h"
#include "web/watch.h"

#include <ctype.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdio.h>

enum {
    SECRET_LENGTH = 32,
    LONGEST_REQUEST = 256 << 10,
    IDLE_SECONDS = 120,
};

struct web_server {
    struct MHD_Daemon *daemon;
    char token[SECRET_LENGTH + 1], ticket[SECRET_LENGTH + 1];
    char *link_host, *link, *launch_link, *title;
    const char *link_path; // within `link`
    bool loopback, ticket_used;

    struct watch watched, watched_base;
    struct profile *previous; // the last whole recording that another replaced, or NULL
    int64_t generation;       // counts the profiles shown so far
    struct workspace workspace;
};

struct reply {
    unsigned status;
    const char *type;
    buffer body;
    char *header_value;
    const char *header; // one more than usual, or NULL
};

static struct reply json_reply(unsigned status, json_t *answer)
{
    struct reply reply = { .status = status, .type = "application/json" };
    char *text = json_dumps(answer, JSON_COMPACT | JSON_REAL_PRECISION(10));
    json_decref(answer);
    reply.body = (buffer){ (uint8_t *)text, strlen(text), strlen(text) };
    return reply;
}

static struct reply refusal(unsigned status, const char *cause)
{
    return json_reply(status, json_pack("{so}", "error", api_text(cause)));
}

// A recording that grows, or a file that is only touched, is not a new run.
static bool is_earlier_run(const struct profile *old, const struct profile *new)
{
    return old && !profile_is_unfinished(old) &&
           (!old->start_unix_ns || old->start_unix_ns != new->start_unix_ns ||
            profile_is_unfinished(new));
}

static void follow_files(struct web_server *server)
{
    struct watch *watches[] = { &server->watched, &server->watched_base };
    for (size_t i = 0; i < ARRAY_LEN(watches); i++) {
        struct profile *profile = watches[i]->path_count ? watch_poll(watches[i]) : NULL;
        if (!profile)
            continue;
        workspace_clear(&server->workspace);
        if (watches[i] == &server->watched && is_earlier_run(watches[i]->profile, profile)) {
            profile_destroy(server->previous);
            server->previous = watches[i]->profile;
        } else {
            profile_destroy(watches[i]->profile);
        }
        watches[i]->profile = profile;
        server->generation++;
    }
    server->workspace.profile = server->watched.profile;
    server->workspace.base = server->watched_base.profile;
    server->workspace.previous = server->previous;
}

static bool has_profiles(const struct web_server *server)
{
    return server->workspace.profile &&
           (server->workspace.base || !server->watched_base.path_count);
}

static const char *file_problem(const struct web_server *server)
{
    return *server->watched.problem.message ? server->watched.problem.message
                                            : server->watched_base.problem.message;
}

// Takes the same time wherever the two differ.
static bool is_secret(const char *given, const char *secret)
{
    if (!given || strlen(given) != SECRET_LENGTH)
        return false;
    volatile char difference = 0;
    for (size_t i = 0; i < SECRET_LENGTH; i++)
        difference = (char)(difference | (given[i] ^ secret[i]));
    return !difference;
}

static enum MHD_Result collect_parameter(void *parameters,
                                         enum MHD_ValueKind kind __attribute__((unused)),
                                         const char *name, const char *value)
{
    if (*name && !text_equal(name, "token"))
        vec_push((parameter_vec *)parameters, (struct parameter){ name, value ?: "1" });
    return MHD_YES;
}

static struct reply download(struct web_server *server, const parameter_vec *parameters)
{
    struct reply reply = { .status = MHD_HTTP_OK, .type = "application/octet-stream" };
    const char *extension = NULL;
    struct error error;
    if (!api_download(&server->workspace, parameters, &reply.body, &extension, &error)) {
        vec_free(&reply.body);
        return refusal(MHD_HTTP_BAD_REQUEST, error.message);
    }
    reply.header = MHD_HTTP_HEADER_CONTENT_DISPOSITION;
    reply.header_value = xasprintf("attachment; filename=\"profile%s\"", extension);
    return reply;
}

static struct reply call_api(struct web_server *server, struct MHD_Connection *connection,
                             const char *name)
{
    const char *token =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "X-Auger-Token")
            ?: MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token");
    if (!is_secret(token, server->token))
        return refusal(
            MHD_HTTP_FORBIDDEN,
            "the token is missing or wrong; open the whole link that 'auger web' printed");
    follow_files(server);
    if (text_equal(name, "status"))
        return json_reply(MHD_HTTP_OK,
                          json_pack("{sI so}", "generation",
                                    json_int(has_profiles(server) ? server->generation : 0),
                                    "notice", api_text(file_problem(server))));
    const struct route *route = api_find_route(name);
    if (!route && !text_equal(name, "download"))
        return refusal(MHD_HTTP_NOT_FOUND, "no such route");
    if (!has_profiles(server))
        return refusal(MHD_HTTP_CONFLICT, file_problem(server));
    AUTO_VEC parameter_vec parameters = { 0 };
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, collect_parameter, &parameters);
    if (!route)
        return download(server, &parameters);
    struct error error = { "" };
    json_t *answer = api_answer(route, &server->workspace, &parameters, &error);
    return answer ? json_reply(MHD_HTTP_OK, answer) : refusal(MHD_HTTP_BAD_REQUEST, error.message);
}

static struct reply launch(struct web_server *server, struct MHD_Connection *connection,
                           const char *ticket)
{
    if (server->ticket_used || !is_secret(ticket, server->ticket))
        return refusal(MHD_HTTP_FORBIDDEN,
                       "this link works once; open the one that 'auger web' printed");
    // Others can read the ticket in the browser's command line, and be quicker than the browser.
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    if (!info || socket_peer_is_another_user(info->connect_fd))
        return refusal(MHD_HTTP_FORBIDDEN, "this link is for the user who ran 'auger web'");
    server->ticket_used = true;
    return (struct reply){ .status = MHD_HTTP_SEE_OTHER,
                           .type = "text/plain",
                           .header = MHD_HTTP_HEADER_LOCATION,
                           .header_value = xstrdup(server->link_path) };
}

// The page and its files hold nothing of the profile, so they need no token.
static struct reply send_asset(const char *name)
{
    struct reply reply = { .status = MHD_HTTP_OK, .type = "text/html; charset=utf-8" };
    if (!*name || text_equal(name, "index.html")) {
        page_add_served(&reply.body);
        return reply;
    }
    for (const struct asset *asset = page_assets; asset->name; asset++) {
        if (!text_equal(asset->name, name))
            continue;
        reply.type = text_ends_with(name, ".css") ? "text/css; charset=utf-8"
                                                  : "text/javascript; charset=utf-8";
        buffer_add_text(&reply.body, asset->text);
        return reply;
    }
    return refusal(MHD_HTTP_NOT_FOUND, "no such file");
}

static struct reply dispatch(struct web_server *server, struct MHD_Connection *connection,
                             const char *path, const char *method)
{
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    if (!host || !listener_accepts_host(host, server->link_host))
        return refusal(MHD_HTTP_FORBIDDEN,
                       "the Host header does not name this server; use localhost or an IP address");
    if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
        return refusal(MHD_HTTP_METHOD_NOT_ALLOWED, "the method must be GET or HEAD");
    if (text_starts_with(path, "/api/"))
        return call_api(server, connection, path + strlen("/api/"));
    if (text_starts_with(path, "/launch/"))
        return launch(server, connection, path + strlen("/launch/"));
    return send_asset(path + (*path == '/'));
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct reply reply)
{
    const char *const headers[][2] = {
        { "Content-Type", reply.type },
        { "Content-Security-Policy",
          "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
          "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
        { "X-Content-Type-Options", "nosniff" },
        { "Referrer-Policy", "no-referrer" },
        { "Cross-Origin-Resource-Policy", "same-origin" },
        { "Cache-Control", "no-store" },
        { reply.header, reply.header_value },
    };
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply.body.len, reply.body.items, MHD_RESPMEM_MUST_FREE);
    for (size_t i = 0; response && i < ARRAY_LEN(headers) && headers[i][0]; i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    free(reply.header_value);
    enum MHD_Result result = MHD_queue_response(connection, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version __attribute__((unused)),
                              const char *upload __attribute__((unused)), size_t *upload_size,
                              void **seen)
{
    // A reply to the first call, which comes with the headers, would close the connection.
    if (!*seen || *upload_size) {
        *seen = server;
        *upload_size = 0;
        return MHD_YES;
    }
    return send_reply(connection, dispatch(server, connection, path, method));
}

static bool make_secret(char secret[SECRET_LENGTH + 1], struct error *error)
{
    uint8_t bytes[SECRET_LENGTH / 2];
    if (!system_random_bytes(bytes, sizeof bytes))
        return error_set(error, "cannot make a random token: %s", strerror(errno));
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(secret + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

static void make_links(struct web_server *server, const struct web_options *options, uint16_t port)
{
    buffer link = { 0 };
    server->link_host = listener_link_host(options->host);
    buffer_printf(&link, "http://%s:%u", server->link_host, port);
    server->launch_link = xasprintf("%s/launch/%s", buffer_text(&link), server->ticket);
    size_t origin_length = link.len;
    buffer_printf(&link, "/?token=%s", server->token);
    vec_for_each (parameter, &options->initial_state) {
        buffer_printf(&link, "&%s=", parameter->name);
        for (const unsigned char *at = (const unsigned char *)parameter->value; *at; at++)
            buffer_printf(&link, isalnum(*at) || strchr("-_.", *at) ? "%c" : "%%%02X", *at);
    }
    server->link = buffer_text(&link);
    server->link_path = server->link + origin_length;
}

static char *make_title(const struct web_options *options)
{
    buffer title = { 0 };
    if (options->base_path)
        buffer_printf(&title, "%s → ", options->base_path);
    buffer_add_text(&title, options->paths[0]);
    if (options->path_count > 1)
        buffer_printf(&title, " and %zu more", options->path_count - 1);
    return buffer_text(&title);
}

static bool open_files(struct web_server *server, const struct web_options *options,
                       struct error *error)
{
    server->watched = (struct watch){ .paths = options->paths,
                                      .path_count = options->path_count,
                                      .options = options->load };
    server->watched_base = (struct watch){ .paths = &options->base_path,
                                           .path_count = options->base_path != NULL,
                                           .options = options->load };
    server->title = make_title(options);
    server->workspace =
        (struct workspace){ .title = server->title, .source_options = options->sources };
    if (options->wait_for_files)
        return true;
    follow_files(server);
    if (!has_profiles(server))
        return error_set(error, "%s", file_problem(server));
    // The page's first question, so that a bad filter fails here and the answer is ready.
    return workspace_view(&server->workspace, &options->initial_state, error) != NULL;
}

struct daemon_start {
    struct web_server *server;
    int socket;
    int failure; // an error number
};

static void *create_daemon(void *argument)
{
    struct daemon_start *start = argument;
    start->server->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle,
                         start->server, MHD_OPTION_LISTEN_SOCKET, (MHD_socket)start->socket,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LONGEST_REQUEST,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    start->failure = errno;
    return NULL;
}

static bool start_daemon(struct web_server *server, const struct web_options *options,
                         struct error *error)
{
    uint16_t port = options->port;
    int socket = socket_listen(options->host, &port, error);
    if (socket < 0)
        return false;
    server->loopback = socket_is_loopback(socket);
    make_links(server, options, port);
    // The library starts a thread of its own, which handles signals as its creator does.
    struct daemon_start start = { .server = server, .socket = socket };
    pthread_join(thread_start("auger-web", create_daemon, &start), NULL);
    return server->daemon ||
           error_set(error, "cannot start the server: %s", strerror(start.failure));
}

struct web_server *web_server_start(const struct web_options *options, struct error *error)
{
    struct web_server *server = xcalloc(1, sizeof *server);
    if (make_secret(server->token, error) && make_secret(server->ticket, error) &&
        open_files(server, options, error) && start_daemon(server, options, error))
        return server;
    web_server_stop(server);
    return NULL;
}

void web_server_stop(struct web_server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    workspace_clear(&server->workspace);
    profile_destroy_pointee(&server->watched.profile);
    profile_destroy_pointee(&server->watched_base.profile);
    profile_destroy(server->previous);
    free(server->link_host);
    free(server->link);
    free(server->launch_link);
    free(server->title);
    free(server);
}

const char *web_server_link(const struct web_server *server)
{
    return server->link;
}

const char *web_server_launch_link(const struct web_server *server)
{
    return server->launch_link;
}

bool web_server_is_loopback(const struct web_server *server)
{
    return server->loopback;
}
