#include "capture/linux/process_tree.h"

#include "os/linux/proc.h"

#include <inttypes.h>
#include <unistd.h>

bool process_is_running(uint32_t pid, struct error *error)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status) || status.state == 'Z' || pid == (uint32_t)getpid())
        return error_set(error, "no process %" PRIu32 " is running; find its id with ps", pid);
    if (status.pid != pid)
        return error_set(error, "%" PRIu32 " is a thread; give its process with --pid %" PRIu32,
                         pid, status.pid);
    return true;
}

static void add_process(uint32_t pid, uint32_t parent_pid, tree_thread_vec *tree)
{
    AUTO_VEC u32_vec tids = { 0 };
    if (pid != (uint32_t)getpid())
        proc_list_threads(pid, &tids);
    vec_for_each (tid, &tids)
        vec_push(tree, (struct tree_thread){ pid, *tid, parent_pid });
}

static void add_children(struct tree_thread parent, tree_thread_vec *tree)
{
    AUTO_FREE char *name = xasprintf("task/%" PRIu32 "/children", parent.tid);
    AUTO_VEC buffer text = { 0 };
    proc_read_file(parent.pid, name, &text);
    char *rest = buffer_text(&text);
    for (uint32_t child; (child = (uint32_t)strtoul(rest, &rest, 10));)
        add_process(child, parent.pid, tree);
}

bool process_tree_list(uint32_t pid, tree_thread_vec *tree)
{
    struct proc_status status = { 0 };
    proc_read_status(pid, &status);
    tree->len = 0;
    add_process(pid, status.parent_pid, tree);
    for (size_t i = 0; i < tree->len; i++)
        add_children(tree->items[i], tree);
    return access("/proc/thread-self/children", R_OK) == 0;
}
