#include "features/spawners/task_plan.h"

#include "os/file.h"
#include "os/path.h"
#include "protocol/tasks.h"
#include "runtimes/task_hooks.h"
#include "symbols/elf/elf_file.h"

enum {
    LARGEST_SCRIPT = 256 << 10
};

// In any case, as in $JULIA, but not as the name of a folder.
static bool text_mentions(const char *text, const char *word)
{
    for (const char *at = text; (at = strcasestr(at, word)); at++)
        if (at[strcspn(at, "/ \t\n\"';")] != '/')
            return true;
    return false;
}

static bool script_mentions(const char *path, const char *word)
{
    struct file_info info;
    AUTO_VEC buffer text = { 0 };
    // A file of /proc has no size, and reading it may take something from the command.
    return file_get_info(path, &info) && info.is_regular && info.size &&
           info.size <= LARGEST_SCRIPT && file_read(path, LARGEST_SCRIPT, &text) &&
           text_mentions(buffer_text(&text), word);
}

bool task_runtime_is_mentioned(char *const *command)
{
    const char *word = runtimes_task_hooks()->program;
    for (char *const *argument = command; *argument; argument++)
        if (text_mentions(*argument, word) || script_mentions(*argument, word))
            return true;
    AUTO_FREE char *found = *command ? file_find_program(*command) : NULL;
    AUTO_FREE char *program = found ? path_real(found) : NULL;
    return program && (text_mentions(program, word) || script_mentions(program, word));
}

static bool plan_patch(const struct elf_file *elf, Elf64_Sym function, struct stub_plan stub,
                       struct entry_patch *patch)
{
    struct movable_entry entry;
    return entry_examine(&entry, elf_bytes_at(elf, function.st_value), function.st_size) &&
           entry_make_patch(&entry, &stub, patch);
}

static bool make_plan(const struct elf_file *elf, const struct task_plan_request *request,
                      struct task_plan *plan)
{
    const struct task_hooks *hooks = runtimes_task_hooks();
    const char *const names[TASK_SYMBOLS] = {
        [TASK_CREATE] = hooks->create,
        [TASK_START] = hooks->start,
        [TASK_CURRENT] = hooks->current,
        [TASK_STACK_BOUNDS] = hooks->stack_bounds,
        [TASK_FILE] = hooks->file,
        [TASK_LINE] = hooks->line,
        [TASK_ON_COLLECT] = hooks->on_collect,
        [TASK_COLLECT] = hooks->collect,
    };
    for (size_t i = 0; i < TASK_SYMBOLS; i++) {
        Elf64_Sym symbol;
        if (!elf_find_symbol(elf, SHT_DYNSYM, names[i], &symbol) &&
            !elf_find_symbol(elf, SHT_SYMTAB, names[i], &symbol))
            return false;
        plan->addresses[i] = request->bias + symbol.st_value;
        if (i < TASK_HOOKS &&
            !plan_patch(elf, symbol,
                        (struct stub_plan){ .function = plan->addresses[i],
                                            .stub = request->stubs + i * ARCH_STUB_SIZE,
                                            .handler = request->handlers[i] },
                        &plan->patches[i]))
            return false;
    }
    return true;
}

void task_plan_answer(void *context, uint32_t pid, struct bytes message, int fd, buffer *reply)
{
    (void)context, (void)pid;
    struct task_plan_request request;
    struct file_info info;
    struct elf_file elf;
    if (message.size != sizeof request || !file_get_info_fd(fd, &info) || !info.is_regular ||
        !elf_open_fd(&elf, fd))
        return;
    memcpy(&request, message.data, sizeof request);
    struct task_plan plan = { 0 };
    if (make_plan(&elf, &request, &plan))
        buffer_add(reply, &plan, sizeof plan);
    elf_deinit(&elf);
}
