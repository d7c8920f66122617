#include "base/text.h"
#include "query/rows.h"
#include "query/tree.h"
#include "runtimes/runtimes.h"
#include "valid_profile.h"

#define DEPOT "/home/ann/.julia"

// A stack is a word of these letters, outermost first. A letter after '+' is inlined.
static const struct known_code {
    char letter;
    enum origin origin;
    const char *file, *binary;
} all_code[] = {
    { 's', ORIGIN_MANAGED, "/home/ann/sim/run.jl", "[jit]" },
    { 'p', ORIGIN_MANAGED, "/home/ann/sim/src/Sim.jl", "/opt/sim/lib/julia/sys.so" },
    { 'd', ORIGIN_MANAGED, DEPOT "/dev/Mesh/src/Mesh.jl", DEPOT "/compiled/v1.12/Mesh/a_b.so" },
    { 'r', ORIGIN_MANAGED, "REPL[3]", "[jit]" },
    { 'c', ORIGIN_NATIVE, "/usr/src/app/fast.c", "/usr/src/app/lib/libfast.so" },
    { 'n', ORIGIN_NATIVE, "", "/home/ann/built/without_g" },
    { 'B', ORIGIN_MANAGED, "/opt/julia/share/julia/base/sort.jl", "[jit]" },
    { 'E', ORIGIN_MANAGED, "none", "/opt/julia/lib/julia/sys.so" },
    { 'P', ORIGIN_MANAGED, DEPOT "/packages/CSV/aB3dE/src/CSV.jl", "[jit]" },
    { 'R', ORIGIN_RUNTIME, "/home/ann/julia/src/gf.c", "/home/ann/julia/libjulia-internal.so" },
    { 'L', ORIGIN_NATIVE, "malloc/malloc.c", "/usr/lib/x86_64-linux-gnu/libc.so.6" },
    { 'V', ORIGIN_NATIVE, "/usr/include/c++/12/vector", "/usr/src/app/lib/libfast.so" },
    { 'A', ORIGIN_NATIVE, "", "/usr/src/app/lib/libfast.so" },
    { 'O', ORIGIN_NATIVE, "", "/home/ann/env/lib/libopenblas.so" },
    { 'G', ORIGIN_NATIVE, "/home/ann/auger/agent/entry.c", "/home/ann/auger/libauger-julia.so" },
};

static const struct known_code *code_of(char letter)
{
    const struct known_code *code = all_code;
    while (code->letter != letter)
        code++;
    return code;
}

// A frame's line is its place in the word, from 1. '>' is a spawn, and '!' the kernel.
static uint32_t add_stack(struct profile *profile, const char *word)
{
    uint32_t stack = 0;
    for (const char *at = word; *at; at++) {
        if (strchr(">!", *at)) {
            const char *name = *at == '>' ? FRAME_SPAWNED : FRAME_KERNEL;
            stack = profile_stack(profile, stack,
                                  profile_named_location(profile, name, ORIGIN_SYNTHETIC));
            continue;
        }
        struct location location = {
            .mapping = profile_mapping(
                profile, (struct mapping){ .file = profile_string(profile, code_of(*at)->binary) })
        };
        struct line lines[8];
        for (;; at += 2) {
            struct function function = { .name = strtab_add_n(&profile->strings, at, 1),
                                         .file = profile_string(profile, code_of(*at)->file),
                                         .origin = code_of(*at)->origin };
            lines[ARRAY_LEN(lines) - ++location.line_count] =
                (struct line){ profile_function(profile, function), (uint32_t)(at - word + 1), 0 };
            if (at[1] != '+')
                break;
        }
        stack = profile_stack(
            profile, stack,
            profile_location(profile, location, lines + ARRAY_LEN(lines) - location.line_count));
    }
    return stack;
}

static struct profile *profile_of(const char *word)
{
    struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    profile_values(profile, profile_sample(profile, add_stack(profile, word), 0))[0] = 5;
    return profile;
}

// An `expected` of "" means that the sample is dropped.
static void assert_mine(const char *word, const char *paths, const char *key, const char *value,
                        const char *expected)
{
    VALID_PROFILE struct profile *profile = profile_of(word);
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    query.mine.is_library = runtimes_is_library_file;
    struct error error;
    assert_true(query_set(&query, "mine", paths, &error));
    assert_true(!key || query_set(&query, key, value, &error));
    AUTO_SELECTION struct selection *selection = selection_create(profile, &query, &error);
    AUTO_TREE struct tree tree = tree_compute(selection, &(struct tree_options){ 0 });
    AUTO_VEC buffer shown = { 0 };
    for (size_t i = 1; i < tree.nodes.len; i++)
        buffer_add_text(&shown, selection->frames.items[tree.nodes.items[i].frame].name);
    assert_string_equal(buffer_text(&shown), expected);
    assert_int_equal(vec_last(&tree.nodes).flat, *expected ? 5 : 0);
}

TEST(by_default_all_but_the_system_and_installed_packages_is_mine)
{
    assert_mine("Gs", "", NULL, NULL, "s");
    assert_mine("LREsB+pPdRrc+VAL!", NULL, NULL, NULL, "spdrc");
    assert_mine("cRBsO", NULL, NULL, NULL, "cs");
    assert_mine("LnL", NULL, NULL, NULL, "n");
    assert_mine("LRBPO!", NULL, NULL, NULL, FRAME_NOT_MINE);
    assert_mine("", NULL, NULL, NULL, FRAME_NOT_MINE);
}

TEST(paths_override_the_default_on_any_machine)
{
    assert_mine("spdPc", "/home/ann/sim/", NULL, NULL, "sp");
    assert_mine("spdPc", "/home/ann/si", NULL, NULL, FRAME_NOT_MINE);
    assert_mine("spdPc", "run.jl,CSV", NULL, NULL, "sP");
    assert_mine("spdPc", "./sim/src", NULL, NULL, "p");
    assert_mine("spdP", "Mesh/src", NULL, NULL, "d");
    assert_mine("spdP", "src", NULL, NULL, "pd");
    assert_mine("c+VAO", "/usr/src/app", NULL, NULL, "c");
    assert_mine("cO", "libopenblas.so", NULL, NULL, "O");
    assert_mine("sB", "0", NULL, NULL, "sB");
}

TEST(other_filters_see_the_whole_stack)
{
    assert_mine("sBpP", NULL, "focus", "^P$", "sp");
    assert_mine("sBpP", NULL, "ignore", "^P$", "");
    assert_mine("sBpP", NULL, "hide", "^p$", "s");
    assert_mine("sB", NULL, "hide", "^s$", "");
    assert_mine("sBpP", NULL, "show-from", "^B$", "p");
    assert_mine("sp+BP", NULL, "show-from", "^B$", FRAME_NOT_MINE);
    assert_mine("sB+p+d", NULL, "no-inlines", NULL, "sp");
    assert_mine("sc", NULL, "no-native", NULL, "s");
    assert_mine("sB>RP", NULL, NULL, NULL, "s");
    assert_mine("sB>RP", NULL, "no-spawners", NULL, FRAME_NOT_MINE);
}

static void assert_own_line(const char *word, uint32_t line, bool in_spawner)
{
    VALID_PROFILE struct profile *profile = profile_of(word);
    AUTO_MINE struct mine mine =
        mine_create(profile, &(struct mine_options){ .is_library = runtimes_is_library_file });
    struct own_line own = mine_own_line(&mine, profile->samples.items[0].stack);
    assert_int_equal(own.line, line);
    assert_int_equal(own.in_spawner, in_spawner);
    assert_int_equal(own.stack != 0, line != 0);
    if (line)
        assert_int_equal(*profile_text(profile, profile->functions.items[own.function].name),
                         word[line - 1]);
}

TEST(a_samples_own_line_is_its_innermost)
{
    assert_own_line("sp+d+BRL!", 4, false);
    assert_own_line("sB>RP>B", 1, true);
    assert_own_line("sB>RpB", 5, false);
    assert_own_line("RB>P", 0, false);
}

TEST(folders_that_only_look_like_a_librarys_are_mine)
{
    static const char *const own[] = { "/repo/packages/Core/src/Core.jl",
                                       "/repo/packages/Sim/tools/plot.jl",
                                       "/home/ann/go/src/example.org/app/main.go",
                                       "/opt/app/main.c", "src/main.rs" };
    static const char *const libraries[] = { "/depot/packages/A/abcde/src/A.jl",
                                             "/usr/local/go/src/runtime/proc.go",
                                             "/rustc/0123/library/core/src/ptr/mod.rs",
                                             "/home/ann/.cargo/registry/src/x/lib.rs",
                                             "/home/ann/auger/julia/Auger/src/macros.jl" };
    for (size_t i = 0; i < ARRAY_LEN(own); i++)
        assert_false(runtimes_is_library_file(own[i]));
    for (size_t i = 0; i < ARRAY_LEN(libraries); i++)
        assert_true(runtimes_is_library_file(libraries[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_all_but_the_system_and_installed_packages_is_mine),
        cmocka_unit_test(paths_override_the_default_on_any_machine),
        cmocka_unit_test(other_filters_see_the_whole_stack),
        cmocka_unit_test(a_samples_own_line_is_its_innermost),
        cmocka_unit_test(folders_that_only_look_like_a_librarys_are_mine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
