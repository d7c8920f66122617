// An object's holder is the first root that leads to it. Roots are tried in the order in which a
// user would suspect them: the globals of Main and of packages, then of Base, then what
// methods have captured, and then tasks.
#include "runtimes/julia/holders.h"

#include "base/text.h"
#include "os/clock.h"
#include "runtimes/julia/heap_walk.h"
#include "runtimes/julia/methods.h"
#include "runtimes/julia/modules.h"
#include "runtimes/julia/names.h"
#include "runtimes/julia/threads.h"

enum {
    // A full collection marks the whole system image, which takes as long as about this many steps.
    STEPS_IN_ANY_COLLECTION = 800000,
    MOST_NESTING = 16,
    MOST_FUNCTIONS = 1 << 22,
    MOST_FRAMES = 1 << 16,
    MOST_FRAME_ROOTS = 1 << 16,
    STACK_TRIES = 50,
    ROOTS_ARE_INDIRECT = 1, // in a frame's first word, below the count of its roots
};

struct roots {
    struct heap_walk walk;
    struct julia_reader *reader;
    uint64_t main, main_task;
    uint32_t frames_offset; // in a Task; 0 when unknown
    bool missed_some;
    struct u64_map standard_modules; // a module to 1 + whether it is part of Base or Core
    u64_vec own_methods;             // those of other modules
    struct u64_map closures;         // a TypeName to its method, for the first `indexed` of those
    size_t indexed;
};

static void name_reached(struct roots *roots, buffer *name)
{
    struct holder_search *search = roots->walk.search;
    str_id holder = strtab_add(&search->holders, buffer_text(name));
    vec_for_each (index, &roots->walk.reached)
        if (!search->objects.items[*index].holder)
            search->objects.items[*index].holder = holder;
    roots->walk.reached.len = 0;
}

static void add_module_path(struct julia_reader *reader, uint64_t module, int depth, buffer *out)
{
    uint64_t parent = depth < MOST_NESTING ? julia_module_parent(reader, module) : 0;
    if (parent)
        add_module_path(reader, parent, depth + 1, out);
    buffer_printf(out, "%s.", julia_module_name(reader, module));
}

static void walk_variable(struct roots *roots, uint64_t module, const char *name, uint64_t value)
{
    AUTO_VEC buffer holder = { 0 };
    add_module_path(roots->reader, module, 0, &holder);
    buffer_add_text(&holder, name);
    heap_walk_add(&roots->walk, value);
    heap_walk_run(&roots->walk);
    name_reached(roots, &holder);
}

static bool is_standard(struct roots *roots, uint64_t module)
{
    uint64_t *known = u64_map_slot(&roots->standard_modules, module & INT64_MAX);
    if (!*known) {
        for (int depth = 0; depth < MOST_NESTING && julia_module_parent(roots->reader, module);
             depth++)
            module = julia_module_parent(roots->reader, module);
        const char *name = julia_module_name(roots->reader, module);
        *known = 1 + (text_equal(name, "Base") || text_equal(name, "Core"));
    }
    return *known - 1;
}

// Only the tables of functions that are not the system image's. Until 1.12 each function has one.
static void add_own_methods(struct roots *roots, uint64_t value)
{
    struct julia_reader *reader = roots->reader;
    uint64_t type = julia_unwrapped(reader, value);
    type = julia_is(reader, type, "DataType") ? type : julia_type_of(reader, value);
    uint64_t table = julia_field(reader, type, "name.mt");
    if (!heap_walk_is_in_image(&roots->walk, table))
        heap_walk_add(&roots->walk, julia_field(reader, table, "defs"));
}

// Since then there is one table, which first branches by function.
static void add_all_own_methods(struct roots *roots)
{
    static const char *const branches[] = { "defs.arg1", "defs.name1", "defs.targ", "defs.tname" };
    struct julia_reader *reader = roots->reader;
    uint64_t table = julia_word(reader, julia_c_symbol(reader, "jl_method_table"));
    AUTO_VEC u64_vec items = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(branches); i++)
        julia_items(reader, julia_field(reader, table, branches[i]), MOST_FUNCTIONS, &items);
    vec_for_each (item, &items)
        if (!heap_walk_is_in_image(&roots->walk, *item))
            heap_walk_add(&roots->walk, *item);
    heap_walk_run(&roots->walk);
}

static const char *name_of(struct julia_reader *reader, const struct julia_variable *variable)
{
    return julia_symbol_text(reader, julia_field(reader, variable->binding, "globalref.name"));
}

// Half of the system image's objects are in each module's table of docstrings.
static bool is_documentation(struct roots *roots, const struct julia_variable *variable)
{
    return heap_walk_is_in_image(&roots->walk, variable->value) &&
           julia_is(roots->reader, variable->value, "IdDict") &&
           text_starts_with(name_of(roots->reader, variable), "##meta#");
}

static void walk_module(struct roots *roots, uint64_t module)
{
    struct julia_reader *reader = roots->reader;
    bool is_own = !heap_walk_is_in_image(&roots->walk, module) || module == roots->main;
    AUTO_VEC julia_variable_vec variables = { 0 };
    julia_list_variables(reader, module, &variables);
    vec_for_each (variable, &variables) {
        if (is_documentation(roots, variable))
            continue;
        heap_walk_add(&roots->walk, variable->value);
        if (is_own)
            add_own_methods(roots, variable->value);
        heap_walk_run(&roots->walk);
        // Few variables lead to a sample, so only those are named.
        if (roots->walk.reached.len)
            walk_variable(roots, module, name_of(reader, variable), 0);
    }
}

// A method that is defined in a `let`, or by `@eval`, has the values that it uses in its code.
static void walk_method(struct roots *roots, uint64_t method)
{
    struct julia_reader *reader = roots->reader;
    uint64_t module = julia_field(reader, method, "module");
    if (is_standard(roots, module))
        return;
    vec_push(&roots->own_methods, method);
    heap_walk_add(&roots->walk, julia_field(reader, method, "roots"));
    heap_walk_add(&roots->walk, julia_field(reader, method, "source"));
    heap_walk_run(&roots->walk);
    if (!roots->walk.reached.len)
        return;
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    const char *name = julia_written_name(
        julia_symbol_text(reader, julia_field(reader, method, "name")), &scratch);
    AUTO_FREE char *call = xasprintf("%s()", *name ? name : "closure");
    walk_variable(roots, module, call, 0);
}

// Each frame is a count, a link to its caller's, and the roots. A running task changes them while
// they are read, so this reads past the cache, and says whether the chain held together.
static bool read_frames(struct roots *roots, uint64_t task, u64_vec *values)
{
    struct process_memory memory = roots->walk.search->memory;
    uint64_t frame = 0, head[2];
    memory_read(memory, task + roots->frames_offset, &frame, sizeof frame);
    for (int depth = 0; frame && depth < MOST_FRAMES; depth++, frame = head[1]) {
        if (memory_read(memory, frame, head, sizeof head) != sizeof head ||
            head[0] >> 2 > MOST_FRAME_ROOTS)
            return false;
        size_t first = values->len, count = head[0] >> 2;
        vec_resize(values, first + count);
        memory_read(memory, frame + sizeof head, values->items + first, count * 8);
        for (size_t i = first; (head[0] & ROOTS_ARE_INDIRECT) && i < values->len; i++)
            if (!memory_read(memory, values->items[i], &values->items[i], sizeof *values->items))
                values->items[i] = 0;
        if (values->len > MOST_FRAMES * 16)
            return false;
    }
    return !frame;
}

// 0 for a closure of Base's.
static uint64_t method_of_closure(struct roots *roots, uint64_t closure)
{
    struct julia_reader *reader = roots->reader;
    for (; roots->indexed < roots->own_methods.len; roots->indexed++) {
        uint64_t method = roots->own_methods.items[roots->indexed];
        uint64_t signature = julia_unwrapped(reader, julia_field(reader, method, "sig"));
        AUTO_VEC u64_vec first = { 0 };
        if (julia_items(reader, julia_field(reader, signature, "parameters"), 1, &first) &&
            first.len)
            *u64_map_slot(&roots->closures,
                          julia_field(reader, julia_unwrapped(reader, first.items[0]), "name") &
                              INT64_MAX) = method;
    }
    uint64_t name = julia_field(reader, julia_type_of(reader, closure), "name") & INT64_MAX;
    const uint64_t *method = name ? u64_map_find(&roots->closures, name) : NULL;
    return method ? *method : 0;
}

// As its outermost frame is named: " worker" or " closure@job.jl:12".
static void add_task_function(struct roots *roots, uint64_t function, buffer *out)
{
    struct julia_reader *reader = roots->reader;
    AUTO_VEC buffer name = { 0 };
    if (!julia_add_function_name(reader, function, &name))
        return;
    buffer_printf(out, " %s", buffer_text(&name));
    uint64_t method =
                 text_equal(buffer_text(&name), "closure") ? method_of_closure(roots, function) : 0,
             line;
    if (julia_field_bits(reader, method, "line", &line))
        buffer_printf(out, "@%s:%u",
                      path_basename(julia_symbol_text(reader, julia_field(reader, method, "file"))),
                      (unsigned)line);
}

static void walk_task(struct roots *roots, uint64_t task)
{
    AUTO_VEC u64_vec values = { 0 };
    bool is_whole = false;
    for (int try = 0; roots->frames_offset && try < STACK_TRIES && !is_whole; try++) {
        values.len = 0;
        is_whole = read_frames(roots, task, &values);
    }
    roots->missed_some |= !is_whole;
    vec_for_each (value, &values)
        heap_walk_add(&roots->walk, *value);
    heap_walk_enter(&roots->walk, task);
    heap_walk_run(&roots->walk);
    if (!roots->walk.reached.len)
        return;
    AUTO_VEC buffer holder = { 0 };
    buffer_add_text(&holder, task == roots->main_task ? "main task" : "task");
    if (task != roots->main_task)
        add_task_function(roots, julia_field(roots->reader, task, "code"), &holder);
    name_reached(roots, &holder);
}

// A task that was spawned and forgotten has no other root while it runs.
static void add_running_tasks(struct roots *roots)
{
    struct layouts *layouts = NULL;
    vec_for_each (library, &roots->walk.search->libraries)
        if (!layouts &&
            text_starts_with(path_basename(module_path(library->module)), JULIA_RUNTIME_LIBRARY))
            layouts = layouts_open(library->module);
    struct julia_thread_layout layout = julia_thread_layout_of(layouts);
    layouts_close(layouts);
    AUTO_VEC julia_thread_vec threads = { 0 };
    julia_threads_update(roots->reader, &layout, &threads);
    roots->missed_some |= !threads.len;
    vec_for_each (thread, &threads)
        heap_walk_add(&roots->walk,
                      julia_member(roots->reader, thread->state, layout.current_task));
    heap_walk_run(&roots->walk);
}

static void walk_roots(struct roots *roots)
{
    struct heap_walk *walk = &roots->walk;
    uint64_t base = julia_top_module(roots->reader, "Base");
    roots->main_task = julia_global(roots->reader, base, "roottask");
    heap_walk_add(walk, roots->main = julia_top_module(roots->reader, "Main"));
    heap_walk_add(walk, base);
    heap_walk_add(walk, roots->main_task);
    add_running_tasks(roots);
    add_all_own_methods(roots);
    walk->reached.len = 0;
    walk_variable(roots, base, "loaded_modules",
                  julia_global(roots->reader, base, "loaded_modules"));

    AUTO_VEC u64_vec standard = { 0 };
    for (size_t modules = 0, standards = 0, methods = 0, tasks = 0; !walk->has_stopped;) {
        if (modules < walk->modules.len) {
            uint64_t module = walk->modules.items[modules++];
            if (is_standard(roots, module))
                vec_push(&standard, module);
            else
                walk_module(roots, module);
        } else if (standards < standard.len) {
            walk_module(roots, standard.items[standards++]);
        } else if (methods < walk->methods.len) {
            walk_method(roots, walk->methods.items[methods++]);
        } else if (tasks < walk->tasks.len) {
            walk_task(roots, walk->tasks.items[tasks++]);
        } else {
            break;
        }
    }
}

// A member of the collector's statistics, which Base.GC_Num mirrors.
static int64_t statistic(struct julia_reader *reader, const char *name)
{
    struct julia_place place = { .address = julia_c_symbol(reader, "gc_num"),
                                 .type = julia_global(reader, julia_top_module(reader, "Base"),
                                                      "GC_Num") };
    return julia_descend(reader, &place, name)
               ? (int64_t)(julia_word(reader, place.address) & INT64_MAX)
               : 0;
}

void julia_find_holders(struct holder_search *search)
{
    struct target *target = search->memory.target;
    int64_t start_ns = target->own_cpu_ns(target);
    AUTO_FREE struct cached_memory *cache = cached_memory_create(search->memory);
    struct julia_reader *reader = julia_reader_create(cached_memory_view(cache));
    vec_for_each (library, &search->libraries)
        julia_reader_note_module(reader, library->module, library->bias);
    if (julia_reader_start(reader) == JULIA_READABLE) {
        struct roots roots = { .reader = reader };
        julia_read(reader, julia_c_symbol(reader, "jl_task_gcstack_offset"), &roots.frames_offset,
                   sizeof roots.frames_offset);
        heap_walk_init(&roots.walk, search, cache, reader);
        roots.walk.cpu_deadline_ns = start_ns + search->budget_ns;
        if (search->is_awaited) {
            roots.walk.deadline_ns =
                search->awaited_since_ns + MIN(statistic(reader, "max_pause"), search->budget_ns);
            roots.walk.steps_before_deadline = STEPS_IN_ANY_COLLECTION;
        }
        walk_roots(&roots);
        // A process that went away meanwhile reads as one that holds nothing.
        uint64_t word;
        search->is_whole = !roots.walk.has_stopped && !roots.missed_some && roots.main_task &&
                           memory_read(search->memory, roots.main_task, &word, sizeof word);
        heap_walk_deinit(&roots.walk);
        u64_map_deinit(&roots.standard_modules);
        u64_map_deinit(&roots.closures);
        vec_free(&roots.own_methods);
    }
    julia_reader_destroy(reader);
}
