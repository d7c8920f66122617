#include "runtimes/julia/source.h"
#include "runtimes/runtimes.h"
#include "unit.h"

#include <dwarf.h>

static const char *const script[] = {
    /*  1 */ "module Shapes",
    /*  2 */ "area(r::Real) = pi * r^2",
    /*  3 */ "@inline function Base.:+(a::Shape,",
    /*  4 */ "                         b::Shape)",
    /*  5 */ "    if a.size > 0",
    /*  6 */ "        area(a) == 0 && return b",
    /*  7 */ "    else",
    /*  8 */ "# a comment at the margin",
    /*  9 */ "        helper(x) = x + 1",
    /* 10 */ "        map(items) do item",
    /* 11 */ "            item + 1",
    /* 12 */ "        end",
    /* 13 */ "    end",
    /* 14 */ "end",
    /* 15 */ "(==)(a::T, b::T) where {T<:Shape} =",
    /* 16 */ "    a.size == b.size",
    /* 17 */ "function (shape::Shape)(x)",
    /* 18 */ "    Threads.@threads for i in x",
    /* 19 */ "        shape.size * i",
    /* 20 */ "    end",
    /* 21 */ "end",
    /* 22 */ "macro twice(body)",
    /* 23 */ "    quote",
    /* 24 */ "        $body; $body",
    /* 25 */ "    end",
    /* 26 */ "end",
    /* 27 */ "@time begin",
    /* 28 */ "    area(2)",
    /* 29 */ "end",
    /* 30 */ "Base.@assume_effects :total function grow!(shape)",
    /* 31 */ "    sum(x^2 for x in shape)",
    /* 32 */ "end",
    /* 33 */ "function build(body)",
    /* 34 */ "    @inbounds sizes[1] += 1",
    /* 35 */ "    return quote",
    /* 36 */ "        $body",
    /* 37 */ "    end",
    /* 38 */ "end",
    /* 39 */ "macro built(body)",
    /* 40 */ "    esc(build(body))",
    /* 41 */ "end",
    /* 42 */ "@generated function unrolled(x)",
    /* 43 */ "    :(x + $(sum(1:9)))",
    /* 44 */ "end",
    /* 45 */ "s1(x; by) = x * by",
    /* 46 */ "for i in 1:3",
    /* 47 */ "    @time area(i)",
    /* 48 */ "end",
    /* 49 */ "while true",
    /* 50 */ "@show area(1)",
    /* 51 */ "end",
};

static struct source_text read_script(void *context __attribute__((unused)),
                                      const char *file __attribute__((unused)))
{
    static struct bytes lines[ARRAY_LEN(script)];
    for (size_t i = 0; i < ARRAY_LEN(script); i++)
        lines[i] = (struct bytes){ (const uint8_t *)script[i], strlen(script[i]) };
    return (struct source_text){ lines, ARRAY_LEN(lines) };
}

static void expect(struct raw_function function, const char *name, uint32_t start_line,
                   enum origin origin)
{
    struct arena scratch = { 0 };
    function.publisher = "";
    runtimes_refine_function(&function, &scratch);
    assert_string_equal(function.name, name);
    assert_int_equal(function.start_line, start_line);
    assert_int_equal(function.origin, origin);
    arena_deinit(&scratch);
}

TEST(inlined_functions_get_their_names_and_first_lines)
{
    static const struct {
        const char *raw;
        uint32_t line;
        const char *name;
        uint32_t start_line;
    } cases[] = {
        { "area;", 2, "area", 2 },
        { "+;", 6, "+", 3 },
        { "+;", 10, "+", 3 },
        { "+;", 14, "+", 3 },
        { "helper;", 9, "helper", 9 },
        { "#7;", 11, "closure@shapes.jl:10", 10 },
        { "#+##0;", 11, "closure@shapes.jl:10", 10 },
        { "==;", 16, "==", 15 },
        { "Shape;", 19, "Shape", 17 },
        { "#grow!#12;", 31, "grow!", 30 },
        { "#3;", 31, "closure@shapes.jl:31", 31 },
        { "macro expansion;", 6, "+", 3 },
        { "macro expansion;", 11, "closure@shapes.jl:10", 10 },
        { "macro expansion;", 24, "@twice", 22 },
        { "macro expansion;", 28, "top-level scope", 0 },
        { "macro expansion;", 31, "grow!", 30 },
        { "macro expansion;", 34, "build", 33 },
        { "macro expansion;", 36, "@built", 39 },
        { "#s1#2;", 43, "@generated unrolled", 42 },
        { "#s12#3;", 43, "@generated unrolled", 42 },
        { "#s1#2;", 45, "s1", 45 },
        { "#_#4;", 19, "Shape", 17 },
        { "elsewhere;", 500, "elsewhere", 0 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect((struct raw_function){ .name = cases[i].raw,
                                      .file = "/nowhere/shapes.jl",
                                      .module = "[jit]",
                                      .symbol = "julia_main_1",
                                      .is_inlined = true,
                                      .language = DW_LANG_Julia,
                                      .line = cases[i].line,
                                      .read_source = read_script },
               cases[i].name, cases[i].start_line, ORIGIN_MANAGED);
}

static struct raw_function refined(const char *name, uint32_t start_line, uint32_t line,
                                   struct arena *scratch)
{
    struct raw_function function = { .name = name,
                                     .file = "/nowhere/shapes.jl",
                                     .module = "[jit]",
                                     .publisher = "",
                                     .symbol = "julia_main_1",
                                     .language = DW_LANG_Julia,
                                     .start_line = start_line,
                                     .line = line,
                                     .read_source = read_script };
    runtimes_refine_function(&function, scratch);
    return function;
}

TEST(a_line_of_a_macros_file_becomes_the_line_of_its_call)
{
    // The statement's first line, the line that Julia gave, and the true one if that is another.
    static const uint32_t cases[][3] = { { 27, 353, 27 }, { 27, 35, 27 }, { 27, 5, 27 },
                                         { 27, 28, 0 },   { 27, 29, 0 },  { 46, 269, 47 },
                                         { 46, 47, 0 },   { 49, 50, 0 },  { 0, 353, 0 } };
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(refined("top-level scope", cases[i][0], cases[i][1], &scratch).true_line,
                         cases[i][2]);
}

TEST(a_closures_signature_names_what_holds_it)
{
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    assert_string_equal(refined("#3", 31, 31, &scratch).signature, "closure@shapes.jl:31 in grow!");
    assert_string_equal(refined("#f##0", 500, 500, &scratch).signature,
                        "closure@shapes.jl:500 in f");
    assert_null(refined("#3", 28, 28, &scratch).signature);
}

TEST(a_closure_with_no_place_is_a_generator)
{
    for (uint32_t line = 0; line < 2; line++)
        expect((struct raw_function){ .name = "#f##0;",
                                      .file = "none",
                                      .module = "[jit]",
                                      .symbol = "julia_main_1",
                                      .is_inlined = true,
                                      .language = DW_LANG_Julia,
                                      .line = line },
               line ? "closure@none" : "generator", 0, ORIGIN_MANAGED);
}

TEST(symbols_alone_give_clean_names)
{
    static const struct {
        const char *symbol, *module, *name;
        enum origin origin;
    } cases[] = {
        { "julia_solveNOT._123", "/lib/sys.so", "solve!", ORIGIN_MANAGED },
        { "julia_solve!_123", "[jit]", "solve!", ORIGIN_MANAGED },
        { "julia_step_2_77685.2", "/lib/sys.so", "step_2", ORIGIN_MANAGED },
        { "julia_YY.tarjanNOT.YY.47_77685.2", "/lib/sys.so", "tarjan!", ORIGIN_MANAGED },
        { "julia_EQ.EQ._5", "/lib/sys.so", "==", ORIGIN_MANAGED },
        { "japi1_YY.13_40", "/lib/sys.so", "closure", ORIGIN_MANAGED },
        { "jfptr_solveNOT._124.1", "/lib/sys.so", "jfptr_solve!", ORIGIN_WRAPPER },
        { "tojlinvoke84880", "/lib/sys.so", "tojlinvoke", ORIGIN_WRAPPER },
        { "julia_set_2", "/home/me/fractal", "julia_set_2", ORIGIN_NATIVE },
        { "main", "/home/me/julia", "main", ORIGIN_NATIVE },
        { "ijl_gc_collect", "/lib/libjulia-internal.so.1.12", "ijl_gc_collect", ORIGIN_RUNTIME },
        { "dgemm_64_", "/lib/julia/libopenblas64_.so", "dgemm_64_", ORIGIN_NATIVE },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect((struct raw_function){ .name = cases[i].symbol,
                                      .file = "",
                                      .module = cases[i].module,
                                      .symbol = cases[i].symbol },
               cases[i].name, 0, cases[i].origin);
}

TEST(base_and_the_standard_libraries_are_told_from_packages)
{
    assert_true(runtimes_is_standard_file("./strings/io.jl"));
    assert_true(runtimes_is_standard_file("array.jl"));
    assert_true(runtimes_is_standard_file("/opt/julia/share/julia/base/array.jl"));
    assert_true(runtimes_is_standard_file("/build/stdlib/v1.12/Random/src/Random.jl"));
    assert_false(runtimes_is_standard_file("/depot/packages/Plots/abc/src/Plots.jl"));
    assert_false(runtimes_is_standard_file("/work/stdlib/vectors.jl"));
}

TEST(counters_are_dropped_from_symbols_only)
{
    static const char *const cases[][2] = {
        { "julia_step_2_77685.2", "julia_step_2" },
        { "jsys1_sort_9", "jsys1_sort" },
        { "japi1_YY.13YY.14_40", "japi1_YY.YY." },
        { "julia_set", "julia_set" },
        { "step_2", "step_2" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *name = xstrdup(cases[i][0]);
        runtimes_drop_counters(name);
        assert_string_equal(name, cases[i][1]);
    }
}

TEST(a_declared_name_wins_over_the_symbol)
{
    expect((struct raw_function){ .name = "julia___init___7",
                                  .declared_name = "__init__",
                                  .file = "none",
                                  .module = "[jit]",
                                  .symbol = "julia___init___7.1",
                                  .language = DW_LANG_Julia },
           "__init__", 0, ORIGIN_MANAGED);
}

TEST(every_tier_of_a_javascript_function_has_one_name)
{
    static const char *const names[] = { "JS:*hot /my app/main.js:3:13",
                                         "JS:~hot /app/main.js:3:13",
                                         "LazyCompile:^hot file:///app/main.js:3" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        expect(
            (struct raw_function){ .name = names[i], .file = "", .module = "[jit]", .symbol = "" },
            "hot", 3, ORIGIN_NATIVE);
}

TEST(any_text_is_searched_within_bounds)
{
    static const char *const pieces[] = { " ", "    ", "(", ")",   "{",    "}",     "function ",
                                          "f", "=",    "$", "::",  "@m ",  "end",   "macro ",
                                          ".", ":",    "#", " do", " for", "where", "->" };
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct bytes lines[4];
        for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
            char text[128] = "";
            for (uint32_t count = random_below(&seed, 8), at = 0; count; count--)
                at = stpcpy(text + at, pieces[random_below(&seed, ARRAY_LEN(pieces))]) - text;
            lines[i] = (struct bytes){ xmemdup(text, strlen(text)), strlen(text) };
        }
        struct source_text source = { lines, ARRAY_LEN(lines) };
        uint32_t line = random_below(&seed, 6);
        assert_true(julia_find_definition(source, line, round % 2 ? "f" : NULL).line <= line);
        assert_true(julia_find_closure(source, line) <= line);
        for (size_t i = 0; i < ARRAY_LEN(lines); i++)
            free((void *)lines[i].data);
    }
}

// Frames go from the root. The first letter is the origin: Julia, runtime, native or wrapper.
static void expect_category(const char *const *frames, const char *category)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct categorizer *categorizer = categorizer_create(profile);
    uint32_t stack = 0;
    for (; *frames; frames++) {
        static const char letters[] = "NJRW";
        enum origin origin = (enum origin)(strchr(letters, **frames) - letters);
        stack = profile_stack(profile, stack, profile_named_location(profile, *frames + 2, origin));
    }
    assert_string_equal(profile_text(profile, categorizer_category(categorizer, stack)), category);
    categorizer_destroy(categorizer);
}

#define EXPECT_CATEGORY(category, ...) \
    expect_category((const char *const[]){ __VA_ARGS__, NULL }, category)

TEST(stacks_get_their_categories)
{
    EXPECT_CATEGORY("user", "N main", "N work");
    EXPECT_CATEGORY("user", "R ijl_apply_generic", "W jfptr_f", "J f", "W jlplt_dgemm", "N dgemm");
    EXPECT_CATEGORY("dispatch", "J f", "R ijl_apply_generic");
    EXPECT_CATEGORY("dispatch", "J f", "R ijl_apply_generic", "R jl_lookup_generic_", "N memcmp");
    EXPECT_CATEGORY("runtime", "J f", "R ijl_apply_generic", "R jl_f_tuple");
    EXPECT_CATEGORY("runtime", "J f", "R ijl_gc_big_alloc", "N malloc");
    EXPECT_CATEGORY("gc", "J f", "R ijl_gc_pool_alloc", "R ijl_gc_collect", "R sweep", "N free");
    EXPECT_CATEGORY("user", "R ijl_gc_collect", "R run_finalizers", "J close");
    EXPECT_CATEGORY("compile", "J f", "R jl_type_infer", "R ijl_apply_generic", "J push!");
    EXPECT_CATEGORY("gc", "R jl_type_infer", "J push!", "R ijl_gc_collect");
    EXPECT_CATEGORY("spin", "J wait", "R ijl_task_get_next", "J trypoptask");
    EXPECT_CATEGORY("spin", "N blas_thread_server", "N sched_yield");
    EXPECT_CATEGORY("user", "N blas_thread_server", "N dgemm_kernel");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inlined_functions_get_their_names_and_first_lines),
        cmocka_unit_test(a_line_of_a_macros_file_becomes_the_line_of_its_call),
        cmocka_unit_test(a_closures_signature_names_what_holds_it),
        cmocka_unit_test(a_closure_with_no_place_is_a_generator),
        cmocka_unit_test(symbols_alone_give_clean_names),
        cmocka_unit_test(base_and_the_standard_libraries_are_told_from_packages),
        cmocka_unit_test(counters_are_dropped_from_symbols_only),
        cmocka_unit_test(a_declared_name_wins_over_the_symbol),
        cmocka_unit_test(every_tier_of_a_javascript_function_has_one_name),
        cmocka_unit_test(any_text_is_searched_within_bounds),
        cmocka_unit_test(stacks_get_their_categories),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
