#include "capture/windows/process_tree.h"

#include <tlhelp32.h>

static HANDLE find_member(const struct process_tree *tree, uint32_t pid)
{
    vec_for_each (member, &tree->members)
        if (member->pid == pid)
            return member->handle;
    return NULL;
}

void process_tree_add(struct process_tree *tree, HANDLE process)
{
    uint32_t pid = GetProcessId(process);
    if (find_member(tree, pid))
        CloseHandle(process);
    else
        vec_push(&tree->members, (struct tree_member){ process, pid });
}

// A parent's id outlives it, and may be given out again.
static bool is_child_of(HANDLE child, HANDLE parent)
{
    FILETIME child_start, parent_start, unused;
    return process_parent(child) == GetProcessId(parent) &&
           GetProcessTimes(child, &child_start, &unused, &unused, &unused) &&
           GetProcessTimes(parent, &parent_start, &unused, &unused, &unused) &&
           CompareFileTime(&child_start, &parent_start) >= 0;
}

static void consider(struct process_tree *tree, const PROCESSENTRY32W *entry)
{
    uint32_t pid = entry->th32ProcessID;
    HANDLE parent = find_member(tree, entry->th32ParentProcessID);
    if (!parent || pid == GetCurrentProcessId() || find_member(tree, pid))
        return;
    HANDLE child = process_open(pid);
    if (!child && GetLastError() == ERROR_ACCESS_DENIED)
        u64_map_slot(&tree->refused, pid);
    if (child && is_child_of(child, parent) && !has_ended(child))
        process_tree_add(tree, child);
    else
        close_handle_pointee(&child);
}

void process_tree_extend(struct process_tree *tree)
{
    AUTO_HANDLE HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32W entry = { .dwSize = sizeof entry };
    for (size_t before = SIZE_MAX; before != tree->members.len;) {
        before = tree->members.len;
        for (BOOL more = Process32FirstW(list, &entry); more; more = Process32NextW(list, &entry))
            consider(tree, &entry);
    }
}

void process_tree_drop_ended(struct process_tree *tree)
{
    size_t kept = 0;
    vec_for_each (member, &tree->members)
        if (has_ended(member->handle))
            CloseHandle(member->handle);
        else
            tree->members.items[kept++] = *member;
    tree->members.len = kept;
}

void process_tree_deinit(struct process_tree *tree)
{
    vec_for_each (member, &tree->members)
        CloseHandle(member->handle);
    vec_free(&tree->members);
    u64_map_deinit(&tree->refused);
}
