// The frame for a top-level statement, against a made-up process: no Julia, and no clock.
#include "runtimes/julia/statements.h"
#include "unit.h"

enum {
    EVAL = 0x100,
    INTERPRET = 0x200
};

// The target reads this test's own memory, where these stand for Julia's two variables.
static const char *file_variable;
static int32_t line_variable;
static int64_t clock_ns;

static int64_t now_ns(struct target *target)
{
    (void)target;
    return clock_ns;
}

static size_t read_memory(struct target *target, uint32_t tid, uint64_t address, void *out,
                          size_t size)
{
    (void)target, (void)tid;
    if (address == (uintptr_t)file_variable)
        size = MIN(size, strlen(file_variable) + 1);
    memcpy(out, (const void *)(uintptr_t)address, size);
    return size;
}

// A statement's site has its line for an address.
static struct site *site_for(struct live_process *process, const struct source_frame *frame,
                             const struct module *publisher)
{
    static struct site site;
    (void)process, (void)publisher;
    assert_string_equal(frame->file, file_variable);
    site.address = frame->line;
    return &site;
}

static struct module *runtime;

static struct statements start(void)
{
    file_variable = "/work/script.jl";
    line_variable = 7;
    return (struct statements){ .runtime = runtime,
                                .eval = EVAL,
                                .interpret = INTERPRET,
                                .file_variable = (uintptr_t)&file_variable,
                                .line_variable = (uintptr_t)&line_variable };
}

// The line of the frame that a sample at `time_ns` gains, when handled 1 ns later; or 0.
static uint64_t added_line(struct statements *statements, int64_t time_ns, bool is_compiled)
{
    struct unwind_code jit = { .is_jit = true }, library = { .owner = runtime };
    struct site work = { .code = &jit }, eval = { .code = &library, .function_start = EVAL };
    struct site between = { .code = &library, .function_start = is_compiled ? 0 : INTERPRET };
    struct trace trace = { 0 };
    vec_push(&trace.frames, (struct stack_frame){ &work, 16 });
    vec_push(&trace.frames, (struct stack_frame){ &between, 32 });
    vec_push(&trace.frames, (struct stack_frame){ &eval, 48 });
    struct target target = { .now_ns = now_ns, .read_memory = read_memory };
    struct live_process process = { .memory = { &target, 1 }, .site_for = site_for };
    clock_ns = time_ns + 1;
    statements_add_frame(statements, &process, time_ns, &trace);
    assert_ptr_equal(vec_last(&trace.frames).site, &eval);
    uint64_t line = trace.frames.len == 4 ? trace.frames.items[2].site->address : 0;
    vec_free(&trace.frames);
    return line;
}

TEST(a_statement_counts_only_between_two_readings_that_agree)
{
    struct statements statements = start();
    assert_int_equal(added_line(&statements, 10, false), 0);
    assert_int_equal(added_line(&statements, 20, false), 7);
    assert_int_equal(added_line(&statements, 5, false), 0); // from before both readings
    line_variable = 9;
    assert_int_equal(added_line(&statements, 30, false), 0);
    assert_int_equal(added_line(&statements, 40, false), 9);
}

TEST(a_compiled_statement_and_one_from_no_file_gain_no_frame)
{
    struct statements statements = start();
    added_line(&statements, 10, false);
    assert_int_equal(added_line(&statements, 20, true), 0);
    file_variable = "none";
    added_line(&statements, 30, false);
    assert_int_equal(added_line(&statements, 40, false), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_statement_counts_only_between_two_readings_that_agree),
        cmocka_unit_test(a_compiled_statement_and_one_from_no_file_gain_no_frame),
    };
    runtime = module_unreadable("libjulia-internal.so.1", "it is made up");
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    module_destroy(runtime);
    return failed;
}
