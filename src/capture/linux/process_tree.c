#include "capture/linux/process_tree.h"

#include "os/linux/proc.h"

#include <inttypes.h>
#include <unistd.h>

static void add_process(uint32_t pid, uint32_t parent_pid, relative_vec *family)
{
    AUTO_VEC u32_vec tids = { 0 };
    if (pid != (uint32_t)getpid())
        proc_list_threads(pid, &tids);
    vec_for_each (tid, &tids)
        vec_push(family, (struct relative){ pid, *tid, parent_pid });
}

static void add_children(struct relative parent, relative_vec *family)
{
    AUTO_FREE char *name = xasprintf("task/%" PRIu32 "/children", parent.tid);
    AUTO_VEC buffer text = { 0 };
    proc_read_file(parent.pid, name, &text);
    char *rest = buffer_text(&text);
    for (uint32_t child; (child = (uint32_t)strtoul(rest, &rest, 10));)
        add_process(child, parent.pid, family);
}

bool family_list(uint32_t pid, relative_vec *family)
{
    struct thread_status status = { 0 };
    thread_status_read(pid, &status);
    family->len = 0;
    add_process(pid, status.parent_pid, family);
    for (size_t i = 0; i < family->len; i++)
        add_children(family->items[i], family);
    return access("/proc/thread-self/children", R_OK) == 0;
}

// The thread's name comes first, but with any line break escaped.
static const char *field(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

bool thread_status_read(uint32_t tid, struct thread_status *status)
{
    AUTO_VEC buffer content = { 0 };
    if (!proc_read_file(tid, "status", &content))
        return false;
    const char *text = buffer_text(&content);
    *status = (struct thread_status){
        .state = *field(text, "\nState:\t"),
        .pid = (uint32_t)strtoul(field(text, "\nTgid:"), NULL, 10),
        .parent_pid = (uint32_t)strtoul(field(text, "\nPPid:"), NULL, 10),
    };
    return status->state && status->state != 'X';
}
