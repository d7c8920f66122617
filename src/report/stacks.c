#include "report/stacks.h"

#include "base/text.h"
#include "profile/finding.h"
#include "report/cells.h"
#include "report/stack_groups.h"

#include <inttypes.h>

enum {
    NAMED_MEMBERS = 3
};

static void add_id(buffer *out, bool is_thread, uint64_t id)
{
    buffer_printf(out, is_thread ? "thread %" PRIu64 : id ? "task 0x%" PRIx64 : "a task", id);
}

static void add_process(buffer *out, const struct stack_member *member)
{
    buffer_printf(out, "%s (pid %" PRIu32, member->process ?: "?", member->pid);
    if (member->rank)
        buffer_printf(out, ", rank %s", member->rank);
    buffer_add_byte(out, ')');
}

// " for a ReentrantLock held by task 0x7f3c"
static void add_awaited(buffer *out, const struct stack_member *member)
{
    bool is_lock = text_equal(member->category, CATEGORY_WAIT_LOCK);
    if (member->waits_on && (is_lock || !member->awaited))
        buffer_printf(out, " for %s %s%s", strchr("AEIOU", *member->waits_on) ? "an" : "a",
                      member->waits_on, member->awaited ? " held by " : "");
    else if (member->awaited)
        buffer_add_text(out, " for the end of ");
    if (member->awaited)
        add_id(out, member->tid, member->awaited);
}

static void print_deadlock(const struct terminal *terminal, const struct profile *profile,
                           const struct deadlock *deadlock)
{
    AUTO_VEC buffer line = { 0 };
    add_process(&line, deadlock->members.items[0]);
    fputc('\n', terminal->out);
    terminal_line(terminal, STYLE_HOT, "Deadlock in %s:", buffer_text(&line));
    vec_for_each (item, &deadlock->members) {
        const struct stack_member *member = *item;
        line.len = 0;
        add_id(&line, member->tid, stack_member_id(member));
        buffer_add_text(&line, ", at ");
        wait_place_add_text(&line, runtimes_wait_place(profile, member->stack));
        buffer_add_text(&line, ", waits");
        add_awaited(&line, member);
        terminal_line(terminal, STYLE_PLAIN, "  %s", buffer_text(&line));
    }
}

static const char *plural(size_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static bool is_running(const struct stack_member *member)
{
    return !text_starts_with(member->category, CATEGORY_WAIT_PREFIX) &&
           !text_equal(member->category, CATEGORY_IDLE);
}

static void print_group_title(const struct terminal *terminal, const struct profile *profile,
                              const struct stack_group *group)
{
    const struct stack_member *first = group->members.items[0];
    AUTO_VEC buffer line = { 0 };
    buffer_printf(&line, "%zu %s%s: ", group->members.len, first->tid ? "thread" : "task",
                  plural(group->members.len, "s"));
    buffer_printf(&line, is_running(first) ? "running (%s)" : "%s", first->category);
    if (first->detail)
        buffer_printf(&line, " (%s)", first->detail);
    struct wait_place place = runtimes_wait_place(profile, first->stack);
    bool is_idle = text_equal(first->category, CATEGORY_IDLE);
    if (*place.file && !is_idle) {
        buffer_add_text(&line, " at ");
        wait_place_add_text(&line, place);
    }
    fputc('\n', terminal->out);
    terminal_line(terminal, is_idle ? STYLE_DIM : STYLE_BOLD, "%s", buffer_text(&line));
}

static void print_members(const struct terminal *terminal, const struct stack_groups *groups,
                          const struct stack_group *group)
{
    size_t count = group->members.len, shown = count == NAMED_MEMBERS + 1 ? count : NAMED_MEMBERS;
    for (size_t i = 0; i < MIN(count, shown); i++) {
        const struct stack_member *member = group->members.items[i];
        AUTO_VEC buffer line = { 0 };
        add_id(&line, member->tid, stack_member_id(member));
        if (member->thread)
            buffer_printf(&line, " (%s)", member->thread);
        if (groups->processes > 1) {
            buffer_add_text(&line, " of ");
            add_process(&line, member);
        }
        if (member->tid && member->task) {
            buffer_add_text(&line, ", in ");
            add_id(&line, false, member->task);
        }
        if (member->waits_on) {
            buffer_add_byte(&line, ',');
            add_awaited(&line, member);
        }
        terminal_line(terminal, STYLE_DIM, "  %s", buffer_text(&line));
    }
    if (count > shown)
        terminal_line(terminal, STYLE_DIM, "  and %zu more", count - shown);
}

// A run of one frame, as a recursion has, takes one row.
static void print_frames(const struct terminal *terminal, const struct selection *selection,
                         uint32_t node)
{
    const struct path_node *nodes = selection->nodes.items;
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "", COLUMN_NAME);
    table_add_column(&table, "", COLUMN_NAME);
    while (node) {
        struct path_node first = nodes[node];
        size_t repeats = 0;
        for (; node && nodes[node].frame == first.frame; node = nodes[node].parent)
            repeats++;
        AUTO_FREE char *prefix = repeats > 1 ? xasprintf("    %zu times ", repeats) : NULL;
        table_add_frame(&table, selection, first.frame, prefix ?: "    ", false);
    }
    table_print(&table, terminal);
}

static void print_text(const struct terminal *terminal, const struct stack_groups *groups)
{
    const struct profile *profile = groups->selection->profile;
    AUTO_VEC buffer line = { 0 };
    if (groups->processes == 1)
        add_process(&line, &groups->members.items[0]);
    else
        buffer_printf(&line, "%zu processes", groups->processes);
    buffer_printf(&line, ": %zu thread%s", groups->threads, plural(groups->threads, "s"));
    if (groups->tasks)
        buffer_printf(&line, ", %zu task%s", groups->tasks, plural(groups->tasks, "s"));
    terminal_line(terminal, STYLE_BOLD, "%s", buffer_text(&line));
    vec_for_each (deadlock, &groups->deadlocks)
        print_deadlock(terminal, profile, deadlock);
    vec_for_each (group, &groups->groups) {
        print_group_title(terminal, profile, group);
        print_members(terminal, groups, group);
        print_frames(terminal, groups->selection, group->members.items[0]->node);
    }
}

static json_t *optional_text(const char *text)
{
    return text && *text ? json_text(text) : json_null();
}

static json_t *optional_number(uint64_t number)
{
    return number ? json_integer((json_int_t)number) : json_null();
}

static json_t *task_json(uint64_t id)
{
    return id ? json_sprintf("0x%" PRIx64, id) : json_null();
}

// It leaves out what the member lacks, since there may be a great many.
static json_t *member_json(const struct stack_member *member)
{
    json_t *object = json_pack("{sI}", "pid", (json_int_t)member->pid);
    if (member->tid) {
        json_object_set_new(object, "tid", json_integer(member->tid));
        json_object_set_new(object, "thread", optional_text(member->thread));
    }
    if (member->task)
        json_object_set_new(object, "task", task_json(member->task));
    if (member->waits_on)
        json_object_set_new(object, "waits_on", json_text(member->waits_on));
    if (member->awaited)
        json_object_set_new(object, "waits_for",
                            member->tid ? optional_number(member->awaited)
                                        : task_json(member->awaited));
    return object;
}

static json_t *with_place(json_t *object, const struct profile *profile,
                          const struct stack_member *member)
{
    struct wait_place place = runtimes_wait_place(profile, member->stack);
    json_object_update_new(object, json_pack("{sososo}", "function", optional_text(place.function),
                                             "file", optional_text(place.file), "line",
                                             optional_number(place.line)));
    return object;
}

static json_t *group_json(const struct selection *selection, const struct stack_group *group)
{
    const struct stack_member *first = group->members.items[0];
    json_t *members = json_array(), *frames = json_array();
    vec_for_each (member, &group->members)
        json_array_append_new(members, member_json(*member));
    for (uint32_t id = first->node; id; id = selection->nodes.items[id].parent) {
        struct path_node node = selection->nodes.items[id];
        const struct frame *frame = &selection->frames.items[node.frame];
        json_array_append_new(frames, json_pack("{sosososo}", "name", json_text(frame->name),
                                                "file", optional_text(frame->file), "line",
                                                optional_number(frame->line), "object",
                                                optional_text(frame->object)));
    }
    json_t *object = json_pack("{sssIsoso}", "kind", first->tid ? "thread" : "task", "count",
                               (json_int_t)group->members.len, "category",
                               json_text(first->category), "detail", optional_text(first->detail));
    json_object_set_new(with_place(object, selection->profile, first), "frames", frames);
    json_object_set_new(object, "members", members);
    return object;
}

static void print_json(FILE *out, const struct stack_groups *groups)
{
    const struct profile *profile = groups->selection->profile;
    json_t *processes = json_array(), *deadlocks = json_array(), *listed = json_array();
    json_t *warnings = json_array();
    vec_for_each (member, &groups->members)
        if (member == groups->members.items || member->pid != member[-1].pid)
            json_array_append_new(processes, json_pack("{sIsoso}", "pid", (json_int_t)member->pid,
                                                       "name", optional_text(member->process),
                                                       "rank", optional_text(member->rank)));
    vec_for_each (deadlock, &groups->deadlocks) {
        json_t *cycle = json_array();
        vec_for_each (member, &deadlock->members)
            json_array_append_new(cycle, with_place(member_json(*member), profile, *member));
        json_array_append_new(deadlocks, cycle);
    }
    vec_for_each (group, &groups->groups)
        json_array_append_new(listed, group_json(groups->selection, group));
    vec_for_each (finding, &profile->attached.findings) {
        AUTO_FREE char *sentence = finding_sentence(profile, finding);
        json_array_append_new(warnings, json_pack("{soso}", "code",
                                                  json_text(profile_text(profile, finding->code)),
                                                  "text", json_text(sentence)));
    }
    json_t *all = json_pack("{sIsIsosososo}", "threads", (json_int_t)groups->threads, "tasks",
                            (json_int_t)groups->tasks, "processes", processes, "deadlocks",
                            deadlocks, "groups", listed, "warnings", warnings);
    json_dumpf(all, out, JSON_INDENT(1));
    fputc('\n', out);
    json_decref(all);
}

bool report_stacks(const struct view_request *request, struct error *error)
{
    struct query query = *request->query;
    query.granularity = GRANULARITY_LINES;
    query.show_idle = true;
    AUTO_SELECTION struct selection *selection = selection_create(request->profile, &query, error);
    if (!selection)
        return false;
    CLEANUP(stack_groups_deinit) struct stack_groups groups;
    stack_groups_init(&groups, selection);
    if (request->format == OUTPUT_JSON)
        print_json(request->terminal.out, &groups);
    else
        print_text(&request->terminal, &groups);
    return true;
}
