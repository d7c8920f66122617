// The web UI's HTTP server. It answers every request on one thread of its own, so nothing in
// src/web needs a lock. It owns the profiles that it shows, and reads them again when their files
// change.
#pragma once

#include "load/load.h"
#include "symbols/source/sources.h"
#include "web/request.h"

#define WEB_DEFAULT_HOST "127.0.0.1"

enum {
    WEB_DEFAULT_PORT = 57599
};

// All that this points to must outlive the server.
struct web_options {
    const char *host;
    uint16_t port; // or the next free one; 0 for any

    // Files or folders, read again whenever they change. There is at least one.
    char *const *paths;
    size_t path_count;
    char *base_path; // to compare with, or NULL
    // Starts even if the files cannot be read yet.
    bool wait_for_files;
    struct load_options load;
    struct source_options sources;

    parameter_vec initial_state; // goes into the link
};

struct web_server;

struct web_server *web_server_start(const struct web_options *options, struct error *error);
void web_server_stop(struct web_server *server);

const char *web_server_link(const struct web_server *server);
// A link that leads to the real one, once. It is for a browser's command line, which other users of
// the machine can read.
const char *web_server_launch_link(const struct web_server *server);
bool web_server_is_loopback(const struct web_server *server);
