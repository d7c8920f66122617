// Julia's tasks, as the agent hooks them. Its half is agent/tasks/julia.
#include "runtimes/task_hooks.h"

#include "runtimes/julia/objects.h"

const struct task_hooks julia_task_hooks = {
    .title = "Julia",
    .program = "julia",
    .entry = "libauger-julia.so",
    .library = JULIA_RUNTIME_LIBRARY,
    .create = "ijl_new_task",
    .start = "start_task",
    .current = "ijl_get_current_task",
    .stack_bounds = "ijl_active_task_stack",
    .file = "jl_filename",
    .line = "jl_lineno",
    .on_collect = "ijl_gc_set_cb_pre_gc",
    .collect = "ijl_gc_collect",
    .finish = "jl_finish_task",
    .find_next = "ijl_task_get_next",
};
