#include "capture/agent/source.h"

#include "capture/agent/ring.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/linux/proc.h"
#include "os/linux/seccomp.h"
#include "os/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define BUSY_WAIT_NS (4 * NS_PER_MS)
#define IDLE_WAIT_NS (100 * NS_PER_MS)
#define SWEEP_PERIOD_NS (100 * NS_PER_MS)

enum {
    MOST_CONNECTIONS = 16, // that have sent no request yet
    MOST_ANCESTORS = 256
};

struct joined_process {
    struct agent_ring ring;
    bool gone; // it is drained once more, and then dropped
};

struct agent_source {
    struct source source;
    struct agent_settings settings;
    char address[AGENT_MAX_ADDRESS];
    uint32_t root_pid;
    struct {
        agent_handler *handle;
        void *context;
    } handlers[REQUEST_KIND_COUNT];

    int listener, stop_fd;
    pthread_t server;
    bool started;
    int64_t swept_ns;

    pthread_mutex_t lock; // over the rest
    VEC(struct joined_process) processes;
    bool paused;
};

union one_descriptor {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static uint32_t parent_of(uint32_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) ? status.parent_pid : 0;
}

// Every user of the machine can see the socket. Of another user's processes, only those of the
// recorded tree may join.
static bool may_join(const struct agent_source *agents, const struct ucred *peer)
{
    if (peer->uid == geteuid())
        return peer->pid > 0;
    uint32_t pid = peer->pid;
    for (int depth = 0; pid && pid != agents->root_pid && depth < MOST_ANCESTORS; depth++)
        pid = parent_of(pid);
    return pid == agents->root_pid;
}

static void send_reply(int socket, struct bytes reply, int fd)
{
    union one_descriptor control = { .bytes = { 0 } };
    control.header = (struct cmsghdr){ CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS };
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct iovec part = { (void *)reply.data, reply.size };
    struct msghdr message = { .msg_iov = &part,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = fd < 0 ? 0 : sizeof control };
    sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void admit(struct agent_source *agents, int socket, uint32_t pid)
{
    struct joined_process process = { 0 };
    AUTO_CLOSE int fd = agent_ring_init(&process.ring, pid, &agents->settings);
    if (fd < 0)
        return;
    pthread_mutex_lock(&agents->lock);
    vec_for_each (earlier, &agents->processes)
        earlier->gone |= earlier->ring.pid == pid;
    process.ring.shared->paused = agents->paused;
    vec_push(&agents->processes, process);
    if (agents->processes.len == 1)
        eventfd_write(agents->source.wake_fd, 1);
    pthread_mutex_unlock(&agents->lock);
    uint64_t size = sizeof(struct agent_shared);
    send_reply(socket, (struct bytes){ (const uint8_t *)&size, sizeof size }, fd);
}

// The first descriptor that came with a message, or -1. Any others are closed.
static int take_descriptor(struct msghdr *message)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    int first = -1;
    for (size_t i = 0; header && CMSG_LEN((i + 1) * sizeof first) <= header->cmsg_len; i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (i)
            close(fd);
        else
            first = fd;
    }
    return first;
}

static void answer(struct agent_source *agents, int socket, uint32_t pid)
{
    AUTO_FREE struct agent_request *request = xmalloc(AGENT_MAX_MESSAGE);
    union one_descriptor control;
    struct iovec part = { request, AGENT_MAX_MESSAGE };
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };
    ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    AUTO_CLOSE int fd = size < 0 ? -1 : take_descriptor(&message);
    if (size < (ssize_t)sizeof *request || request->version != AGENT_PROTOCOL_VERSION)
        return;
    if (request->kind == REQUEST_JOIN) {
        admit(agents, socket, pid);
    } else if (request->kind < REQUEST_KIND_COUNT && agents->handlers[request->kind].handle) {
        AUTO_VEC buffer reply = { 0 };
        agents->handlers[request->kind].handle(agents->handlers[request->kind].context, pid,
                                               (struct bytes){ (const uint8_t *)request, size }, fd,
                                               &reply);
        send_reply(socket, buffer_bytes(&reply), -1);
    }
}

struct connections {
    struct pollfd
        polled[MOST_CONNECTIONS + 2]; // the connections, then the listener and the stop signal
    uint32_t pids[MOST_CONNECTIONS];
    size_t count;
};

static void close_connection(struct connections *connections, size_t index)
{
    close(connections->polled[index].fd);
    for (connections->count--; index < connections->count; index++) {
        connections->polled[index] = connections->polled[index + 1];
        connections->pids[index] = connections->pids[index + 1];
    }
}

static void accept_connection(struct agent_source *agents, struct connections *connections)
{
    int socket = accept4(agents->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0) {
        poll(NULL, 0, 1); // Descriptors may have run out.
        return;
    }
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) || !may_join(agents, &peer)) {
        close(socket);
        return;
    }
    connections->pids[connections->count] = peer.pid;
    connections->polled[connections->count++] = (struct pollfd){ socket, POLLIN, 0 };
}

static void *serve(void *argument)
{
    struct agent_source *agents = argument;
    struct connections connections = { 0 };
    for (;;) {
        bool full = connections.count == MOST_CONNECTIONS;
        struct pollfd *own = &connections.polled[connections.count];
        own[0] = (struct pollfd){ full ? -1 : agents->listener, POLLIN, 0 };
        own[1] = (struct pollfd){ agents->stop_fd, POLLIN, 0 };
        if (poll(connections.polled, connections.count + 2, full ? 1000 : -1) == 0)
            close_connection(&connections, 0);
        if (own[1].revents)
            break;
        bool has_new = own[0].revents;
        for (size_t i = connections.count; i--;) {
            if (connections.polled[i].revents) {
                answer(agents, connections.polled[i].fd, connections.pids[i]);
                close_connection(&connections, i);
            }
        }
        if (has_new)
            accept_connection(agents, &connections);
    }
    while (connections.count)
        close_connection(&connections, 0);
    return NULL;
}

static void drain(struct source *source, struct event_queue *queue)
{
    struct agent_source *agents = (struct agent_source *)source;
    int64_t now_ns = monotonic_ns();
    bool sweep = now_ns - agents->swept_ns > SWEEP_PERIOD_NS;
    if (sweep)
        agents->swept_ns = now_ns;

    pthread_mutex_lock(&agents->lock);
    if (agents->processes.len && source->longest_wait_ns == IDLE_WAIT_NS)
        eventfd_read(source->wake_fd, &(eventfd_t){ 0 });
    size_t kept = 0;
    vec_for_each (process, &agents->processes) {
        if (sweep && kill((pid_t)process->ring.pid, 0) != 0 && errno == ESRCH)
            process->gone = true;
        agent_ring_drain(&process->ring, queue);
        if (process->gone)
            agent_ring_deinit(&process->ring);
        else
            agents->processes.items[kept++] = *process;
    }
    agents->processes.len = kept;
    source->longest_wait_ns = kept ? BUSY_WAIT_NS : IDLE_WAIT_NS;
    pthread_mutex_unlock(&agents->lock);
}

static void destroy(struct source *source)
{
    struct agent_source *agents = (struct agent_source *)source;
    if (agents->started) {
        eventfd_write(agents->stop_fd, 1);
        pthread_join(agents->server, NULL);
    }
    vec_for_each (process, &agents->processes)
        agent_ring_deinit(&process->ring);
    vec_free(&agents->processes);
    close_pointee(&agents->listener);
    close_pointee(&agents->stop_fd);
    close_pointee(&source->wake_fd);
    pthread_mutex_destroy(&agents->lock);
    free(agents);
}

static bool listen_at(int listener, const char *address)
{
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    memcpy(name.sun_path + 1, address, strlen(address));
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address);
    return bind(listener, (struct sockaddr *)&name, size) == 0 && listen(listener, SOMAXCONN) == 0;
}

// Of the agent's calls, those that a filter may well forbid while the recorder itself runs.
static void find_fatal_calls(struct agent_settings *settings)
{
    static const uint16_t calls[] = { SYS_process_vm_readv, SYS_timer_create, SYS_munlock };
    _Static_assert(sizeof calls <= sizeof settings->fatal_calls, "all of them may be fatal");
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        if (seccomp_kills(calls[i]))
            settings->fatal_calls[settings->fatal_call_count++] = calls[i];
}

struct agent_source *agent_source_create(uint32_t attached_pid, struct error *error)
{
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
        file_size.rlim_cur < sizeof(struct agent_shared)) {
        error_format(error, "the limit on file sizes is too low for the agent's shared memory; "
                            "raise ulimit -f to 9 MB or more");
        return NULL;
    }
    struct agent_source *agents = xcalloc(1, sizeof *agents);
    agents->source = (struct source){ .drain = drain,
                                      .destroy = destroy,
                                      .longest_wait_ns = IDLE_WAIT_NS,
                                      .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
    agents->stop_fd = eventfd(0, EFD_CLOEXEC);
    agents->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    agents->root_pid = attached_pid ? attached_pid : (uint32_t)getpid();
    pthread_mutex_init(&agents->lock, NULL);
    find_fatal_calls(&agents->settings);

    uint64_t token;
    if (getrandom(&token, sizeof token, GRND_NONBLOCK) != sizeof token)
        token = monotonic_ns();
    if (attached_pid)
        snprintf(agents->address, sizeof agents->address, AGENT_ATTACH_PREFIX "%u", attached_pid);
    else
        snprintf(agents->address, sizeof agents->address, "auger/%016" PRIx64, token);
    if (agents->source.wake_fd >= 0 && agents->stop_fd >= 0 && agents->listener >= 0 &&
        listen_at(agents->listener, agents->address))
        return agents;

    if (errno == EADDRINUSE)
        error_format(error, "another recorder is attached to process %u; stop it first",
                     attached_pid);
    else
        error_format(error, "cannot open a Unix socket for the agent: %s", strerror(errno));
    destroy(&agents->source);
    return NULL;
}

struct agent_settings *agent_source_settings(struct agent_source *agents)
{
    return &agents->settings;
}

void agent_source_serve(struct agent_source *agents, enum agent_request_kind kind,
                        agent_handler *handler, void *context)
{
    agents->handlers[kind].handle = handler;
    agents->handlers[kind].context = context;
}

void agent_source_start(struct agent_source *agents)
{
    agents->started = thread_try_start("auger-agents", serve, agents, &agents->server);
    if (!agents->started) // Processes are then refused at once, and do not wait.
        shutdown(agents->listener, SHUT_RDWR);
}

struct source *agent_source_as_source(struct agent_source *agents)
{
    return &agents->source;
}

const char *agent_source_address(const struct agent_source *agents)
{
    return agents->address;
}

void agent_source_advertise(const struct agent_source *agents, string_vec *settings)
{
    vec_push(settings, xasprintf(AGENT_VARIABLE "=%s", agents->address));
    // The filters that the recorder lives with, such as a container's, count as harmless.
    struct proc_status own;
    if (proc_read_status((uint32_t)getpid(), &own))
        vec_push(settings, xasprintf(AGENT_FILTERS_VARIABLE "=%04" PRIu32, own.seccomp_filters));
}

void agent_source_set_paused(struct agent_source *agents, bool paused)
{
    pthread_mutex_lock(&agents->lock);
    agents->paused = paused;
    vec_for_each (process, &agents->processes)
        process->ring.shared->paused = paused;
    pthread_mutex_unlock(&agents->lock);
}

void agent_source_end_last_look(struct agent_source *agents, uint32_t pid)
{
    pthread_mutex_lock(&agents->lock);
    vec_for_each (process, &agents->processes)
        process->ring.shared->last_looks += process->ring.pid == pid;
    pthread_mutex_unlock(&agents->lock);
}

int64_t agent_source_last_resume_ns(struct agent_source *agents)
{
    int64_t last_ns = 0;
    pthread_mutex_lock(&agents->lock);
    vec_for_each (process, &agents->processes)
        last_ns = MAX(last_ns, process->ring.shared->resumed_ns);
    pthread_mutex_unlock(&agents->lock);
    return last_ns;
}

void agent_source_hint_stack(struct agent_source *agents, uint32_t pid, uint64_t sp, uint64_t top)
{
    // A hint is only advice, and not worth a wait for the drain.
    if (pthread_mutex_trylock(&agents->lock) != 0)
        return;
    uint64_t most = AGENT_MAX_STACK / AGENT_PAGE;
    uint64_t pages = top > sp ? MIN(top / AGENT_PAGE - sp / AGENT_PAGE + 1, most) : most;
    vec_for_each (process, &agents->processes) {
        if (process->ring.pid != pid)
            continue;
        _Atomic uint64_t *hint = &process->ring.shared->stack_hints[stack_hint_index(sp)];
        uint32_t known = stack_hint_pages(*hint, sp);
        if (pages > known || known == most)
            *hint = stack_hint(sp, pages);
    }
    pthread_mutex_unlock(&agents->lock);
}
