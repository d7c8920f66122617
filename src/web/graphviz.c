#include "web/graphviz.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    POINTS_PER_INCH = 72,
    PATIENCE_SECONDS = 20
};

void layout_deinit(struct layout *layout)
{
    vec_for_each (edge, &layout->edges)
        vec_free(&edge->points);
    vec_free(&layout->edges);
    vec_free(&layout->nodes);
}

static void describe(const struct layout *layout, buffer *out)
{
    buffer_add_text(out, "digraph { nodesep=0.25; ranksep=0.22;\n"
                         "node [shape=box fixedsize=true label=\"\"];\n"
                         "edge [label=\"xxxxxxxxxx\" fontsize=11];\n");
    for (size_t i = 0; i < layout->nodes.len; i++)
        buffer_printf(out, "%zu [width=%f height=%f];\n", i,
                      layout->nodes.items[i].width / POINTS_PER_INCH,
                      layout->nodes.items[i].height / POINTS_PER_INCH);
    vec_for_each (edge, &layout->edges)
        buffer_printf(out, "%u -> %u [weight=%u];\n", edge->from, edge->to, edge->weight);
    buffer_add_text(out, "}\n");
}

static int spawn_dot(int input, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(pid, "dot", &actions, &attributes,
                               (char *[]){ "dot", "-Tplain", NULL }, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool read_in_time(int fd, buffer *out)
{
    int64_t deadline = monotonic_ns() + PATIENCE_SECONDS * NS_PER_S;
    for (int64_t left; (left = deadline - monotonic_ns()) > 0;) {
        char chunk[16384];
        if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)(left / NS_PER_MS) + 1) <=
            0)
            continue;
        ssize_t size = read(fd, chunk, sizeof chunk);
        if (size <= 0)
            return true;
        buffer_add(out, chunk, (size_t)size);
    }
    return false;
}

static bool run_dot(struct bytes graph, buffer *out, struct error *error)
{
    AUTO_CLOSE int input = memfd_create("graph", MFD_CLOEXEC);
    int ends[2];
    if (input < 0 || !file_write_fd(input, graph.data, graph.size) || lseek(input, 0, SEEK_SET) ||
        pipe2(ends, O_CLOEXEC))
        return error_set(error, "Cannot run Graphviz's dot: %s.", strerror(errno));
    AUTO_CLOSE int output = ends[0];
    pid_t pid = 0;
    int failure = spawn_dot(input, ends[1], &pid);
    close(ends[1]);
    if (failure)
        return error_set(
            error,
            "Cannot run Graphviz's dot: %s. Install it where Auger runs, with "
            "'apt install graphviz', 'dnf install graphviz' or 'conda install graphviz'.",
            strerror(failure));
    bool in_time = read_in_time(output, out);
    if (!in_time)
        kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return in_time ||
           error_set(error, "Graphviz took over %d s. Choose fewer nodes.", PATIENCE_SECONDS);
}

static double read_length(char **text)
{
    double inches = strtod(*text, text);
    return inches > -1e6 && inches < 1e6 ? inches * POINTS_PER_INCH : 0;
}

// After "edge": TAIL HEAD COUNT X Y ... LABEL X Y
static bool read_edge(struct layout *layout, char *text)
{
    unsigned long from = strtoul(text, &text, 10), to = strtoul(text, &text, 10);
    unsigned long count = strtoul(text, &text, 10);
    vec_for_each (edge, &layout->edges) {
        if (edge->from != from || edge->to != to || count < 4 || count > strlen(text))
            continue;
        for (unsigned long i = 0; i < count; i++) {
            vec_push(&edge->points, read_length(&text));
            vec_push(&edge->points, layout->height - read_length(&text));
        }
        text += strspn(text, " x");
        edge->label_x = read_length(&text);
        edge->label_y = layout->height - read_length(&text);
        return true;
    }
    return false;
}

// Reads Graphviz's "plain" format, whose lengths are inches from the bottom left.
static bool read_plain(struct layout *layout, char *text)
{
    size_t placed = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        char *rest = line + strcspn(line, " ");
        if (text_starts_with(line, "graph ")) {
            read_length(&rest); // the scale
            layout->width = read_length(&rest);
            layout->height = read_length(&rest);
        } else if (text_starts_with(line, "node ")) {
            unsigned long index = strtoul(rest, &rest, 10);
            if (index >= layout->nodes.len)
                return false;
            layout->nodes.items[index].x = read_length(&rest);
            layout->nodes.items[index].y = layout->height - read_length(&rest);
            placed++;
        } else if (text_starts_with(line, "edge ")) {
            placed += read_edge(layout, rest);
        }
    }
    return placed == layout->nodes.len + layout->edges.len;
}

bool graphviz_lay_out(struct layout *layout, struct error *error)
{
    AUTO_VEC buffer graph = { 0 };
    AUTO_VEC buffer plain = { 0 };
    describe(layout, &graph);
    if (!run_dot(buffer_bytes(&graph), &plain, error))
        return false;
    return read_plain(layout, buffer_text(&plain)) ||
           error_set(error, "Graphviz's dot failed on this graph. Choose fewer nodes.");
}
