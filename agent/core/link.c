// Finds the recorder, and gets this process's shared memory from it. All threads share the link;
// one at a time may try to join.
#include "arch/agent_arch.h"
#include "core/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    POLL_MS = 20,
    MOST_POLLS = 500,
    MOST_ANCESTORS = 32
};

// The kernel wipes this in a child, even one that was made without libc's fork.
struct link {
    _Atomic(struct agent_shared *) shared;
    _Atomic bool has_tried; // to join
    _Atomic uint32_t joining_thread;
};

static struct link unwiped_link = { .has_tried = true };
static struct link *current = &unwiped_link;
static _Atomic uint32_t epoch;
static _Atomic bool has_withdrawn;
static char given_address[AGENT_MAX_ADDRESS], joined_address[AGENT_MAX_ADDRESS];
static int recorder_pid;
// Of its parent's shared memory, a forked child inherits only this page. If it cannot join the
// recorder itself, it counts that there.
static struct agent_shared *_Atomic first_page;
_Static_assert(offsetof(struct agent_shared, stack_hints) == ARCH_LARGEST_PAGE,
               "the counts of dropped records must lie in the first page");

static AGENT_THREAD_LOCAL struct {
    uint32_t id, epoch;
} thread;

static void write_numbered(char *out, const char *before, uint32_t number, const char *after)
{
    out = stpcpy(out, before);
    for (uint32_t rest = number; rest >= 10; rest /= 10)
        out++;
    memcpy(out + 1, after, strlen(after) + 1);
    do
        *out-- = (char)('0' + number % 10);
    while (number /= 10);
}

// The state letter of a process, or 0 when it cannot be read.
static char read_process_state(int pid, int *parent)
{
    char text[96];
    write_numbered(text, "/proc/", pid, "/stat");
    long fd = raw_syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    long size = raw_syscall(SYS_read, fd, text, sizeof text - 1);
    raw_syscall(SYS_close, fd);
    text[size > 0 ? size : 0] = 0;
    const char *name_end = strrchr(text, ')');
    if (!name_end || strlen(name_end) < 5)
        return 0;
    *parent = 0;
    for (const char *digit = name_end + 4; *digit >= '0' && *digit <= '9'; digit++)
        *parent = *parent * 10 + (*digit - '0');
    return name_end[2];
}

bool agent_shares_pids(void)
{
    return recorder_pid != 0;
}

bool agent_recorder_runs(void)
{
    if (!recorder_pid) // It is outside this pid namespace.
        return true;
    int parent;
    char state = read_process_state(recorder_pid, &parent);
    return state ? !strchr("TZX", state) : raw_syscall(SYS_kill, recorder_pid, 0) != -ESRCH;
}

// Anyone can listen under any name, and stacks hold secrets.
static bool peer_is_trusted(int socket)
{
    struct ucred peer = { 0 };
    socklen_t size = sizeof peer;
    if (raw_syscall(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        (peer.uid != 0 && peer.uid != raw_syscall(SYS_geteuid)))
        return false;
    recorder_pid = peer.pid;
    return true;
}

static int connect_to(const char *address)
{
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    size_t length = strnlen(address, AGENT_MAX_ADDRESS - 1);
    memcpy(name.sun_path + 1, address, length);
    int socket = raw_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0)
        return -1;
    long result = -EAGAIN;
    for (int tries = 0; tries < 10 && result == -EAGAIN; tries++) {
        if (tries)
            raw_sleep_us(2000);
        result = raw_syscall(SYS_connect, socket, &name,
                             offsetof(struct sockaddr_un, sun_path) + 1 + length);
    }
    if (result == 0 && peer_is_trusted(socket))
        return socket;
    raw_syscall(SYS_close, socket);
    return -1;
}

static bool await_reply(int socket)
{
    struct pollfd wanted = { socket, POLLIN, 0 };
    for (int polls = 0; polls < MOST_POLLS; polls++) {
        if (raw_poll(&wanted, polls ? POLL_MS : 2) > 0)
            return true;
        if (!agent_recorder_runs())
            break;
    }
    return false;
}

// `*fd` is the descriptor to send, and then the one received; -1 for none.
static long exchange(const char *address, struct iovec request, struct iovec reply, int *fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
    memcpy(CMSG_DATA(&control.header), fd, sizeof *fd);
    struct msghdr message = { .msg_iov = &request,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = *fd < 0 ? 0 : sizeof control };
    *fd = -1;
    int socket = connect_to(address);
    if (socket < 0)
        return -1;
    long size = -1;
    if (raw_syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) > 0 && await_reply(socket)) {
        message.msg_iov = &reply;
        message.msg_controllen = sizeof control;
        size = raw_syscall(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
        if (size > 0 && message.msg_controllen >= CMSG_LEN(sizeof(int)))
            memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    }
    raw_syscall(SYS_close, socket);
    return size > 0 ? size : -1;
}

long agent_ask(const struct agent_request *request, size_t size, int fd, void *reply, size_t room)
{
    if (!agent_link())
        return -1;
    return exchange(joined_address, (struct iovec){ (void *)request, size },
                    (struct iovec){ reply, room }, &fd);
}

static bool join_at(const char *address)
{
    struct agent_request request = { AGENT_PROTOCOL_VERSION, REQUEST_JOIN };
    uint64_t size = 0;
    int fd = -1;
    if (*address)
        exchange(address, (struct iovec){ &request, sizeof request },
                 (struct iovec){ &size, sizeof size }, &fd);
    if (fd < 0)
        return false;
    // A thread may still be writing to an earlier recording's ring, so that is mapped over.
    struct agent_shared *shared = NULL, *earlier = current->shared;
    if (size == sizeof *shared)
        shared = agent_map(earlier, size, MAP_SHARED | (earlier ? MAP_FIXED : 0), fd);
    raw_syscall(SYS_close, fd);
    if (!shared)
        return false;
    // In this order, a fork by another thread never inherits a pointer to nothing.
    struct agent_shared *inherited = atomic_exchange(&first_page, shared);
    if (inherited && inherited != shared)
        raw_syscall(SYS_munmap, inherited, ARCH_LARGEST_PAGE);
    raw_syscall(SYS_madvise, shared->stack_hints, size - ARCH_LARGEST_PAGE, MADV_DONTFORK);
    raw_syscall(SYS_madvise, shared, size, MADV_DONTDUMP);
    memmove(joined_address, address, strnlen(address, AGENT_MAX_ADDRESS - 1) + 1);
    joined_address[AGENT_MAX_ADDRESS - 1] = 0;
    for (size_t i = 0; i < shared->settings.fatal_call_count; i++)
        agent_forbid_call(shared->settings.fatal_calls[i]);
    epoch++;
    current->shared = shared;
    return true;
}

static void join_any(void)
{
    if (join_at(given_address))
        return;
    int pid = raw_syscall(SYS_getpid);
    for (int depth = 0; depth < MOST_ANCESTORS && pid > 0; depth++) {
        char address[AGENT_MAX_ADDRESS];
        write_numbered(address, AGENT_ATTACH_PREFIX, pid, "");
        if (join_at(address) || !read_process_state(pid, &pid))
            return;
    }
}

static struct agent_shared *open_link(void)
{
    struct agent_shared *shared = atomic_load_explicit(&current->shared, memory_order_acquire);
    return shared && !atomic_load_explicit(&shared->closed, memory_order_relaxed) ? shared : NULL;
}

// False in a signal handler that interrupted this thread's own attempt.
static bool begin_joining(void)
{
    if (has_withdrawn)
        return false;
    uint32_t self = raw_syscall(SYS_gettid);
    for (uint32_t other = 0;
         !atomic_compare_exchange_strong(&current->joining_thread, &other, self); other = 0) {
        if (other == self)
            return false;
        raw_sleep_us(200);
    }
    return true;
}

static void end_joining(void)
{
    current->has_tried = true;
    current->joining_thread = 0;
}

int auger_agent_join(const char *address)
{
    if (current != &unwiped_link && !open_link() && begin_joining()) {
        if (!open_link() && address)
            join_at(address);
        else if (!open_link())
            join_any();
        end_joining();
    }
    return open_link() != NULL;
}

struct agent_shared *agent_link(void)
{
    if (!LIKELY(current->has_tried) && begin_joining()) {
        if (!current->has_tried && !join_at(joined_address) && first_page)
            first_page->dropped[RECORD_FORK]++;
        end_joining();
    }
    return open_link();
}

uint32_t agent_epoch(void)
{
    agent_link();
    return epoch;
}

uint32_t agent_recording(void)
{
    return (LIKELY(current->has_tried) ? open_link() : agent_link()) ? epoch : 0;
}

uint32_t agent_thread_id(void)
{
    uint32_t now = agent_epoch();
    if (thread.epoch != now || !thread.id) {
        thread.id = raw_syscall(SYS_gettid);
        atomic_signal_fence(memory_order_seq_cst);
        thread.epoch = now;
    }
    return thread.id;
}

void agent_report_withdrawal(enum withdrawal_cause cause)
{
    agent_write(RECORD_WITHDRAWAL, &(struct withdrawal){ cause }, sizeof(struct withdrawal), NULL,
                AGENT_WAIT);
}

void agent_withdraw(enum withdrawal_cause cause)
{
    agent_report_withdrawal(cause);
    has_withdrawn = true;
    struct agent_shared *shared = open_link();
    if (shared)
        shared->closed = true;
}

void agent_release_ring(void)
{
    struct agent_shared *shared = atomic_exchange(&current->shared, NULL);
    first_page = NULL;
    if (shared)
        agent_unmap(shared, sizeof *shared);
}

// For kernels before 4.14, which wipe nothing.
static void forget_parent(void)
{
    if (current->has_tried && current->shared)
        memset(current, 0, sizeof *current);
    thread.id = 0;
}

void agent_link_init(char **environment)
{
    struct link *wiped = getauxval(AT_SECURE) ? NULL : agent_map_private(sizeof *wiped);
    if (!wiped)
        return;
    current = wiped;
    strncpy(given_address, agent_variable(environment, AGENT_VARIABLE) ?: "",
            sizeof given_address - 1);
    pthread_atfork(NULL, NULL, forget_parent);
    auger_agent_join(NULL);
}
