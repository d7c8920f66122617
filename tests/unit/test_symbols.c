// The subject of most of these is this very program.
#include "base/text.h"
#include "os/file.h"
#include "record/namer.h"
#include "symbols/demangle.h"
#include "symbols/disassembly.h"
#include "symbols/module_internal.h"
#include "symbols/module_reader.h"
#include "symbols/resolve.h"
#include "symbols/source/sources.h"
#include "unit.h"

#include "arch/arch.h"
#include "profile/vocabulary.h"
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define SELF "/proc/self/exe"

static const char *innermost_name(const struct profile *profile, uint32_t location)
{
    uint32_t function = profile_lines(profile, location)->function;
    return profile_text(profile, profile->functions.items[function].name);
}

static uint64_t address_of(const struct module *module, const char *symbol)
{
    uint64_t address = 0;
    assert_true(module_find_symbol(module, symbol, true, &address));
    return address;
}

static void write_file(const char *path, struct bytes bytes)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_true(file_write_fd(fd, bytes.data, bytes.size));
}

static struct bytes text_bytes(const char *text)
{
    return (struct bytes){ (const uint8_t *)text, strlen(text) };
}

TEST(symbols_become_readable)
{
    static const char *const cases[][2] = {
        { "_ZN3geo4Mesh6refineEid", "geo::Mesh::refine" },
        { "_ZN3geo4Mesh6refineEid.isra.0.cold", "geo::Mesh::refine" },
        { "_Z3sumIdET_PKS0_m", "sum<double>" },
        { "_Z4nameB5cxx11v", "name" },
        { "_Znwm@plt", "operator new@plt" },
        { "_Z4workv._omp_fn.0", "work" },
        { "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
        { "_RNvNtCs1234_7mycrate4mesh6refine", "mycrate::mesh::refine" },
        { "__solver_MOD_relax", "solver::relax" },
        { "solver_mp_relax_", "solver::relax" },
        { "_QMsolverPrelax", "solver::relax" },
        { "memcpy@@GLIBC_2.14", "memcpy" },
        { "step.constprop.3", "step" },
        { "step.partial", "step.partial" },
        { "runtime.main", "runtime.main" },
        { "_Zebra", "_Zebra" },
        { "", "" },
    };
    struct arena arena = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(readable_symbol(cases[i][0], &arena), cases[i][1]);
    arena_deinit(&arena);
}

TEST(paths_are_normalized)
{
    static const char *const cases[][2] = {
        { "./a.jl", "a.jl" },
        { "/a//b/./../c", "/a/c" },
        { "../a/../../b", "../../b" },
        { "a/b/../..", "" },
        { "/", "/" },
        { "/a/../b/", "/b" },
        { "/a\\b", "/a\\b" },
        { "C:\\a\\.\\b/..\\c.jl", "C:/a/c.jl" },
        { "c:/a/..", "c:/" },
        { "\\\\host\\share\\a\\..\\b", "//host/share/b" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *path = xstrdup(cases[i][0]);
        path_normalize(path);
        assert_string_equal(path, cases[i][1]);
    }
}

TEST(lines_equal_those_of_libdw)
{
    struct module *module = module_open_path(SELF);
    struct module_reader *reader = module_reader_create(module, (struct search_path){ 0 }, false);
    AUTO_CLOSE int fd = open(SELF, O_RDONLY);
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    AUTO_VEC frame_vec frames = { 0 };
    uint64_t seed = 7;
    int compared = 0;
    for (int round = 0; round < 50000 && compared < 2000; round++) {
        uint64_t address = module->start + random_below(&seed, module->limit - module->start);
        Dwarf_Die unit;
        Dwarf_Line *expected =
            dwarf_addrdie(dwarf, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
        int number = 0;
        if (!expected || dwarf_lineno(expected, &number) != 0 || !number)
            continue;
        frames.len = 0;
        module_reader_frames(reader, address, &frames);
        assert_true(frames.len > 0);
        assert_int_equal(frames.items[0].line, number);
        assert_string_equal(path_basename(frames.items[0].file),
                            path_basename(dwarf_linesrc(expected, NULL, NULL)));
        compared++;
    }
    assert_true(compared > 1000);
    dwarf_end(dwarf);
    module_reader_destroy(reader);
    module_destroy(module);
}

TEST(a_damaged_file_costs_only_names)
{
    AUTO_VEC buffer image = { 0 };
    assert_true(file_read(SELF, SIZE_MAX, &image));
    struct module *sound = module_open_image(buffer_bytes(&image), "sound");
    const struct elf_file *elf = &sound->elf;
    uint64_t seed = 11;
    int warned = 0;
    for (int round = 0; round < 150; round++) {
        AUTO_FREE uint8_t *copy = xmemdup(image.items, image.len);
        Elf64_Shdr part = elf->sections.items[random_below(&seed, elf->sections.len)];
        if (round % 3 == 0 || part.sh_type == SHT_NOBITS || !part.sh_size)
            part = (Elf64_Shdr){ .sh_offset = round % 2 ? elf->header.e_shoff : 0,
                                 .sh_size = round % 2 ? elf->sections.len * sizeof part : 800 };
        for (uint64_t left = 3 + part.sh_size / 200; left; left--)
            copy[part.sh_offset + random_below(&seed, part.sh_size)] = random_next(&seed);
        size_t size = round % 25 ? image.len : random_below(&seed, image.len);

        struct module *module = module_open_image((struct bytes){ copy, size }, "damaged");
        AUTO_PROFILE struct profile *profile = profile_create();
        struct namer *namer = namer_create(profile);
        profile_add_metric(profile, "samples", "count");
        for (int i = 0; i < 40; i++) {
            uint64_t address = sound->start + random_below(&seed, sound->limit - sound->start);
            uint32_t location = namer_location(namer, module, address);
            assert_true(profile->locations.items[location].line_count > 0);
            uint32_t sample = profile_sample(profile, profile_stack(profile, 0, location), 0);
            profile_values(profile, sample)[0] = i < 3;
        }
        namer_attach_code(namer, false);
        warned += profile_first_warning(profile) != NULL;
        uint32_t intact = namer_location(namer, sound, address_of(sound, "path_normalize"));
        assert_string_equal(innermost_name(profile, intact), "path_normalize");
        namer_destroy(namer);
        module_destroy(module);
    }
    assert_true(warned > 10);
    module_destroy(sound);
}

TEST(a_file_truncated_while_mapped_gives_a_warning)
{
    char path[] = "/tmp/auger-truncated-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    AUTO_VEC buffer image = { 0 };
    assert_true(file_read(SELF, SIZE_MAX, &image) && file_write_fd(fd, image.items, image.len));
    struct module *module = module_open_file(fd, path);
    uint64_t address = address_of(module, "main");
    assert_int_equal(ftruncate(fd, 0), 0);
    unlink(path);

    assert_int_equal(module_unwind_tables(module)->eh_frame.bytes.data[0], 0);
    AUTO_PROFILE struct profile *profile = profile_create();
    struct namer *namer = namer_create(profile);
    assert_false(namer_has_symbol(namer, namer_location(namer, module, address)));
    assert_int_equal(profile->attached.findings.len, 1);
    const struct finding_record *finding = profile_find_finding(profile, "binary-gone");
    assert_non_null(finding);
    assert_non_null(strstr(profile_text(profile, finding->detail), "overwritten"));
    namer_destroy(namer);
    module_destroy(module);
}

// A profile with one bare address in `path_normalize`, as if this program were loaded at `bias`.
static struct profile *bare_profile(const char *path, const char *build_id, uint64_t extra_size)
{
    const uint64_t bias = 0x7000000000, page = 4095;
    struct module *module = module_open_path(SELF);
    struct profile *profile = profile_create();
    struct mapping mapping = { .start = bias + (module->start & ~page),
                               .limit = bias + ((module->limit + page) & ~page) + extra_size,
                               .file_offset = module->file_offset & ~page };
    // One page more would be the true size on a machine with pages of 16 KB.
    if (extra_size == 4096 && mapping.limit % (16 << 10) == 0)
        mapping.limit += 4096;
    mapping.file = profile_string(profile, path);
    mapping.build_id = profile_string(profile, build_id);
    profile_mapping(profile, mapping);
    profile_location(
        profile, (struct location){ .address = bias + address_of(module, "path_normalize") }, NULL);
    module_destroy(module);
    return profile;
}

static void expect_resolution(struct profile *profile, struct resolve_options options,
                              const char *name_start, const char *warning)
{
    struct error error;
    assert_true(resolve_profile(profile, &options, &error));
    if (name_start)
        assert_true(text_starts_with(innermost_name(profile, 1), name_start));
    else
        assert_int_equal(profile->locations.items[1].line_count, 0);
    CLEANUP(string_vec_free) string_vec warnings = profile_warnings(profile);
    assert_int_equal(warnings.len, warning != NULL);
    if (warning)
        assert_non_null(strstr(warnings.items[0], warning));
    profile_destroy(profile);
}

TEST(bare_addresses_are_named_only_from_a_matching_file)
{
    const struct resolve_options plain = { 0 };
    expect_resolution(bare_profile(SELF, "", 0), plain, "path_normalize", NULL);
    expect_resolution(bare_profile(SELF, "0123", 0), plain, NULL, "does not match");
    expect_resolution(bare_profile(SELF, "", 4096), plain, NULL, "does not match");
    expect_resolution(bare_profile(SELF, "", 1 << 20), plain, NULL, "does not match");
    expect_resolution(bare_profile(SELF, "", -UINT64_C(4096)), plain, NULL, "does not match");
    expect_resolution(bare_profile("/gone/exe", "", 0), plain, NULL, "was not found");
    expect_resolution(bare_profile("/gone/app", "", 0), (struct resolve_options){ .binary = SELF },
                      "path_normalize", NULL);
    const char *folder = "/proc/self";
    expect_resolution(bare_profile("/gone/exe", "", 0),
                      (struct resolve_options){ .symbol_paths = &folder, .symbol_path_count = 1 },
                      "path_normalize", NULL);

    AUTO_PROFILE struct profile *profile = bare_profile(SELF, "", 0);
    struct error error;
    assert_false(resolve_profile(profile, &(struct resolve_options){ .binary = "/gone" }, &error));
    assert_non_null(strstr(error.message, "/gone"));
}

static void expect_instructions(const struct profile *profile, uint32_t location)
{
    struct disassembler *disassembler = disassembler_create(profile, NULL, 0);
    struct error error;
    const struct disassembly *code = disassembler_at(disassembler, location, &error);
    assert_non_null(code);
    assert_ptr_equal(code, disassembler_at(disassembler, location, &error));
    bool calls_library = false, loops = false;
    vec_for_each (row, &code->instructions) {
        bool calls = text_starts_with(row->text, "call") || text_starts_with(row->text, "bl ");
        calls_library |= calls && strstr(row->target_name, "strcspn");
        loops |= row->is_branch && text_starts_with(row->target_name, "path_normalize+0x");
        assert_int_equal(disassembly_find(code, row->address + row->bytes.size - 1),
                         row - code->instructions.items);
    }
    assert_true(calls_library && loops);
    assert_string_equal(path_basename(code->instructions.items[0].file), "text.c");
    assert_int_equal(disassembly_find(code, code->limit), -1);
    disassembler_destroy(disassembler);
}

TEST(code_is_disassembled_from_disk_and_from_the_profile)
{
    struct error error;
    AUTO_PROFILE struct profile *bare = bare_profile(SELF, "", 0);
    assert_true(resolve_profile(bare, &(struct resolve_options){ 0 }, &error));
    expect_instructions(bare, 1);

    AUTO_CLOSE int fd = open(SELF, O_RDONLY);
    struct module *module = module_open_file(fd, "/gone/program");
    AUTO_PROFILE struct profile *profile = profile_create();
    struct namer *namer = namer_create(profile);
    uint32_t location = namer_location(namer, module, address_of(module, "path_normalize"));
    struct disassembler *disassembler = disassembler_create(profile, NULL, 0);
    assert_null(disassembler_at(disassembler, location, &error));
    assert_non_null(strstr(error.message, "--symbol-path"));
    disassembler_destroy(disassembler);

    profile_add_metric(profile, "samples", "count");
    uint32_t sample = profile_sample(profile, profile_stack(profile, 0, location), 0);
    profile_values(profile, sample)[0] = 1;
    namer_attach_code(namer, true);
    namer_attach_code(namer, true);
    assert_int_equal(profile->attached.code.len, 1);
    // The sources are not there when this runs in a guest.
    assert_int_equal(profile->attached.sources.len, access(__FILE__, R_OK) == 0);
    namer_destroy(namer);
    module_destroy(module);
    profile_set_fact(profile, FACT_ARCHITECTURE, ARCH_NAME);
    expect_instructions(profile, location);
}

// The file's second line, or NULL.
static const char *second_line(const struct profile *profile, struct source_options options,
                               const char *file)
{
    static char text[64];
    struct source_finder *finder = source_finder_create(profile, &options);
    struct bytes line = source_file_line(source_finder_find(finder, file), 2);
    if (line.data)
        snprintf(text, sizeof text, "%.*s", (int)line.size, line.data);
    source_finder_destroy(finder);
    return line.data ? text : NULL;
}

TEST(sources_are_found_and_restricted)
{
    char top[] = "/tmp/auger-sources-XXXXXX";
    AUTO_FREE char *before = getcwd(NULL, 0);
    assert_true(mkdtemp(top) && chdir(top) == 0 && mkdir("work", 0700) == 0 && chdir("work") == 0);
    static const char *const files[] = { "a.c", "unnamed.c", "notes.txt", "../outside.c" };
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        write_file(files[i], text_bytes("\xef\xbb\xbfone\r\ntwo\r\nthree"));
    assert_true(symlink("../outside.c", "link.c") == 0 && mkfifo("pipe.c", 0600) == 0);

    AUTO_PROFILE struct profile *profile = profile_create();
    static const char *const refused[] = { "notes.txt", "../outside.c", "link.c", "pipe.c" };
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        profile_function(profile, (struct function){ .file = profile_string(profile, refused[i]) });
    str_id own = profile_string(profile, "a.c");
    profile_function(profile, (struct function){ .file = own });

    const char *folder = top;
    const struct source_options anywhere = { 0 }, restricted = { .restricted = true };
    assert_string_equal(second_line(profile, restricted, "a.c"), "two");
    assert_null(second_line(profile, restricted, "unnamed.c"));
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_null(second_line(profile, restricted, refused[i]));
    assert_string_equal(second_line(profile, anywhere, "link.c"), "two");
    assert_null(second_line(profile, anywhere, "pipe.c"));
    assert_string_equal(second_line(profile,
                                    (struct source_options){ .paths = &folder, .path_count = 1 },
                                    "/old/tree/work/a.c"),
                        "two");

    profile_add_source(profile, &(struct source_excerpt){ own, 3, text_bytes("three\n") });
    assert_string_equal(second_line(profile, anywhere, "a.c"), "two");
    profile_add_source(profile, &(struct source_excerpt){ own, 1, text_bytes("since edited\n") });
    assert_null(second_line(profile, anywhere, "a.c"));

    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        unlink(files[i]);
    assert_true(unlink("link.c") == 0 && unlink("pipe.c") == 0 && rmdir("../work") == 0);
    assert_true(chdir(before) == 0 && rmdir(top) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_readable),
        cmocka_unit_test(paths_are_normalized),
        cmocka_unit_test(lines_equal_those_of_libdw),
        cmocka_unit_test(a_damaged_file_costs_only_names),
        cmocka_unit_test(a_file_truncated_while_mapped_gives_a_warning),
        cmocka_unit_test(bare_addresses_are_named_only_from_a_matching_file),
        cmocka_unit_test(code_is_disassembled_from_disk_and_from_the_profile),
        cmocka_unit_test(sources_are_found_and_restricted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
