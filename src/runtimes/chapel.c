// Chapel: the compiler's names, the runtime with its qthreads scheduler and its communication, and
// the number of a process's locale.
//
// The compiler adds _chpl and a counter to each name that does not start with chpl_, and spells
// operators out. With -g, its LLVM back end also gives the name as it was written.
#include "base/text.h"
#include "runtimes/launchers.h"
#include "runtimes/live.h"
#include "runtimes/runtime.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define DIGITS "0123456789"
#define MARK "_chpl"
#define OPERATOR_PREFIX "chpl__"
#define MODULE_PREFIX "chpl__init_"
#define LOCALE_NUMBER "chpl_nodeID" // an int32_t of every program; -1 until it has joined the job

// The length of the name less its counter, and less a suffix of the C compiler's such as .part.0.
static size_t length_without_counter(const char *name)
{
    size_t length = strcspn(name, ".");
    while (length && strchr(DIGITS, name[length - 1]))
        length--;
    return length;
}

// `+=` from _PLUS__ASSIGN_.
static const char *with_operators(const char *text, size_t length, struct arena *scratch)
{
    static const char *const spellings[][2] = {
        { "_EQUALS__ASSIGN_", "==" },
        { "_EQUALS__", "==" },
        { "_EQUALS_", "==" },
        { "_ASSIGN_", "=" },
        { "_GREATER_", ">" },
        { "_LESS_", "<" },
        { "_ASTERISK_", "*" },
        { "_SLASH_", "/" },
        { "_PERCENT_", "%" },
        { "_PLUS_", "+" },
        { "_HYPHEN_", "-" },
        { "_CARET_", "^" },
        { "_AMPERSAND_", "&" },
        { "_BAR_", "|" },
        { "_EXCLAMATION_", "!" },
        { "_POUND_", "#" },
        { "_QUESTION_", "?" },
        { "_DOLLAR_", "$" },
        { "_TILDE_", "~" },
        { "_COLON_", ":" },
        { "_DOT_", "." },
    };
    char *name = arena_text(scratch, text, length), *out = name;
    for (const char *at = name; *at;) {
        size_t i = 0;
        while (i < ARRAY_LEN(spellings) && !text_starts_with(at, spellings[i][0]))
            i++;
        if (i == ARRAY_LEN(spellings)) {
            *out++ = *at++;
            continue;
        }
        at += strlen(spellings[i][0]);
        for (const char *sign = spellings[i][1]; *sign;)
            *out++ = *sign++;
    }
    *out = '\0';
    return name;
}

// The name that a person wrote, if this is one of the compiler's making; else NULL.
static const char *written_name(const char *name, struct arena *scratch)
{
    size_t length = length_without_counter(name), whole = strcspn(name, ".");
    if (whole == strlen("chpl_user_main") && text_starts_with(name, "chpl_user_main"))
        return "main";
    if (text_starts_with(name, MODULE_PREFIX) && whole > strlen(MODULE_PREFIX)) {
        AUTO_FREE char *top_level = xasprintf(
            "%.*s (top level)", (int)(whole - strlen(MODULE_PREFIX)), name + strlen(MODULE_PREFIX));
        return arena_text(scratch, top_level, strlen(top_level));
    }
    bool is_marked = length > strlen(MARK) && text_starts_with(name + length - strlen(MARK), MARK);
    length -= is_marked ? strlen(MARK) : 0;
    if (text_starts_with(name, OPERATOR_PREFIX "_") && length > strlen(OPERATOR_PREFIX)) {
        const char *sign = with_operators(name + strlen(OPERATOR_PREFIX),
                                          length - strlen(OPERATOR_PREFIX), scratch);
        if (*sign != '_')
            return sign;
    }
    return is_marked ? with_operators(name, length, scratch) : NULL;
}

static bool communicates(const char *name)
{
    return name_matches_any(name, NAMES("chpl_comm_*", "chpl_gen_comm_*", "chpl_cache_comm_*",
                                        "gasnet_*", "gasnetc_*", "gasnete_*", "gasneti_*",
                                        "_gasnet*", "gex_*", "comm_task_wrapper"));
}

static bool schedules(const char *name)
{
    // Tasks run on stacks of their own, so no real work lies below any of these.
    return name_matches_any(name, NAMES("qthread_master*", "qthread_main",
                                        "qt_scheduler_get_thread", "qt_threadqueue_dequeue*",
                                        "qthread_steal", "qthread_yield_", "chpl_task_yield"));
}

static bool is_runtimes_name(const char *name)
{
    return communicates(name) || schedules(name) ||
           name_matches_any(name,
                            NAMES("chpl_mem_*", "chpl_je_*", "chpl_task_*", "chpl_rt_*",
                                  "chpl_sync_*", "chpl_thread_*", "chpl_malloc", "chpl_calloc",
                                  "chpl_realloc", "chpl_memalign", "chpl_free", "qthread_*"));
}

// Qt and QEMU have these prefixes too.
static bool is_runtimes_in_chapel(const struct raw_function *function)
{
    return name_matches_any(function->name, NAMES("qt_*", "qio_*", "qbuffer_*")) &&
           function->module_defines && function->module_defines(function, LOCALE_NUMBER);
}

static bool is_wrapper(const struct raw_function *function)
{
    return name_matches_any(function->name,
                            NAMES("wrapcoforall_fn", "wrapcobegin_fn", "wrapbegin_fn", "wrapon_fn",
                                  "chpl_gen_main", "chpl_executable_init", "chpl_here_*",
                                  "qthread_wrapper", "chapel_wrapper")) ||
           (text_equal(function->name, "main_wrapper") &&
            text_starts_with(path_basename(function->file), "tasks-"));
}

static bool chapel_refine(struct raw_function *function, struct arena *scratch)
{
    const char *written = written_name(function->name, scratch);
    function->name = written ? written : function->name;
    if (is_wrapper(function))
        function->origin = ORIGIN_WRAPPER;
    else if (written || text_ends_with(function->file, ".chpl"))
        function->origin = ORIGIN_MANAGED;
    else if (is_runtimes_name(function->name) || is_runtimes_in_chapel(function))
        function->origin = ORIGIN_RUNTIME;
    else
        return false;
    return true;
}

static struct activity chapel_activity(const struct frame_identity *frame)
{
    // A task yields while it awaits an answer, and a message may run the body of an `on`.
    if (frame->origin == ORIGIN_RUNTIME && communicates(frame->name))
        return (struct activity){ CATEGORY_COMMUNICATION, REACH_ALL_NATIVE, false };
    if (frame->origin == ORIGIN_RUNTIME && schedules(frame->name))
        return (struct activity){ CATEGORY_SPIN, REACH_NATIVE, false };
    return (struct activity){ 0 };
}

static struct finer_cause chapel_finer_cause(const struct frame_identity *frame)
{
    if (frame->origin != ORIGIN_RUNTIME)
        return (struct finer_cause){ 0 };
    if (text_equal(frame->name, "comm_task_wrapper"))
        return (struct finer_cause){ .detail = DETAIL_POLL, .within = CATEGORY_COMMUNICATION };
    if (name_matches_any(frame->name, NAMES("chpl_je_*", "chpl_mem_*")))
        return (struct finer_cause){ .detail = DETAIL_ALLOC, .within = CATEGORY_RUNTIME };
    return (struct finer_cause){ 0 };
}

static struct waiting qthreads_waiting(const struct frame_identity *frame)
{
    if (frame->origin != ORIGIN_RUNTIME || !is_runtimes_name(frame->name))
        return (struct waiting){ 0 };
    // The process's first thread only waits for the main task.
    if (text_equal(frame->name, "chpl_task_callMain"))
        return (struct waiting){ .role = ROLE_POOL, .category = CATEGORY_WAIT_TASK };
    bool has_no_work =
        name_matches_any(frame->name, NAMES("qt_scheduler_get_thread", "comm_task_wrapper"));
    return (struct waiting){ .role = has_no_work ? ROLE_PARKING : ROLE_POOL };
}

// The state is the address of the locale's number. Only a program for several locales has a
// launcher, and so the suffix.
static void module_mapped(struct live_process *process, struct module *module, uint64_t bias)
{
    uint64_t address;
    if (process->state || !text_ends_with(module_path(module), CHAPEL_REAL_SUFFIX) ||
        !module_find_symbol(module, LOCALE_NUMBER, true, &address))
        return;
    address += bias;
    process->state = xmemdup(&address, sizeof address);
}

// On one host, the first locale may fork the others.
static void *forked(const void *state)
{
    return xmemdup(state, sizeof(uint64_t));
}

static bool late_rank(struct live_process *process, int64_t time_ns __attribute__((unused)),
                      struct late_rank *found)
{
    int32_t locale = -1;
    memory_read(process->memory, *(const uint64_t *)process->state, &locale, sizeof locale);
    found->rank = (uint64_t)locale;
    return locale >= 0;
}

static const struct live_runtime live = {
    .module_mapped = module_mapped, .forked = forked, .forget = free, .late_rank = late_rank
};

static const char *const installed[] = { "$CHPL_HOME/",           "/modules/internal/",
                                         "/modules/standard/",    "/modules/dists/",
                                         "/modules/layouts/",     "/modules/packages/",
                                         "/runtime/src/tasks/",   "/third-party/qthread/",
                                         "/runtime/include/chpl", NULL };

const struct runtime qthreads_runtime = { .waiting = qthreads_waiting };

const struct runtime chapel_runtime = { .refine = chapel_refine,
                                        .live = &live,
                                        .library_marks = installed,
                                        .activity = chapel_activity,
                                        .finer_cause = chapel_finer_cause,
                                        .task_entry = "qthread_wrapper" };
