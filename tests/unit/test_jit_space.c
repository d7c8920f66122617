// This process plays the JIT.
#include "os/clock.h"
#include "os/file.h"
#include "record/namer.h"
#include "symbols/jit/gdb.h"
#include "symbols/module_internal.h"
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

struct fixture {
    struct jit_store *store;
    struct jit_space *space;
    struct profile *profile;
    struct namer *namer;
    char *path;
    int fd;
};

static struct fixture start(const char *prefix)
{
    struct fixture it = { .store = jit_store_create(host_target()), .profile = profile_create() };
    it.space = jit_space_create(it.store, getpid(), 1);
    it.namer = namer_create(it.profile);
    it.path = xasprintf("/tmp/%s%d%s", prefix, getpid(), *prefix == 'p' ? ".map" : ".dump");
    it.fd = open(it.path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
    assert_true(it.fd >= 0);
    return it;
}

static void finish(struct fixture *it)
{
    namer_destroy(it->namer);
    profile_destroy(it->profile);
    jit_space_destroy(it->space);
    jit_store_destroy(it->store);
    close(it->fd);
    unlink(it->path);
    free(it->path);
}

// "name:line" for each frame, the innermost first.
static const char *describe(const struct fixture *it, uint32_t location)
{
    static char text[256];
    const struct profile *profile = it->profile;
    int length = 0;
    for (size_t i = 0; i < profile->locations.items[location].line_count; i++) {
        struct line line = profile_lines(profile, location)[i];
        length += snprintf(text + length, sizeof text - length, "%s%.40s:%u", i ? " " : "",
                           profile_text(profile, profile->functions.items[line.function].name),
                           line.line);
    }
    return text;
}

static uint32_t locate(struct fixture *it, uint64_t address, int64_t time_ns)
{
    return namer_location(it->namer, jit_space_find(it->space, address, time_ns), address);
}

#define EXPECT_AT(it, address, time_ns, frames) \
    assert_string_equal(describe(it, locate(it, address, time_ns)), frames)

static void add_words(buffer *out, const uint64_t *words, size_t count)
{
    buffer_add(out, words, count * sizeof *words);
}

#define ADD_WORDS(out, ...) \
    add_words(out, (uint64_t[]){ __VA_ARGS__ }, ARRAY_LEN(((uint64_t[]){ __VA_ARGS__ })))

static void add_header(buffer *out)
{
    ADD_WORDS(out, 0x4a695444 | UINT64_C(1) << 32, 40, 0, 0, 0);
}

static void add_load(buffer *out, int64_t time_ns, uint64_t start, const char name[8])
{
    ADD_WORDS(out, UINT64_C(80) << 32, time_ns, 0, start, start, 16, 0);
    buffer_add(out, name, 8);
    ADD_WORDS(out, 0x9090909090909090, 0xc390909090909090);
}

static void add_lines(buffer *out, uint64_t start)
{
    ADD_WORDS(out, 2 | UINT64_C(80) << 32, 1, start, 2);
    ADD_WORDS(out, start + 0x40, 5);
    buffer_add(out, "main.js", 8);
    ADD_WORDS(out, start + 0x48, 6);
    buffer_add(out, "main.js", 8);
}

static void add_history(buffer *out)
{
    add_header(out);
    add_lines(out, 0x1000);
    add_load(out, 100, 0x1000, "earlier");
    add_load(out, 200, 0x1008, "overlap");
    add_load(out, 300, 0x3000, "migrant");
    ADD_WORDS(out, 1 | UINT64_C(64) << 32, 400, 0, 0, 0x3000, 0x5000, 16, 0);
}

TEST(a_jitdump_is_read_by_time_in_pieces_of_any_size)
{
    struct fixture it = start("jit-");
    assert_false(jit_space_note_path(it.space, "/usr/lib/libjit-1.so"));
    assert_true(jit_space_note_path(it.space, it.path));
    AUTO_VEC buffer dump = { 0 };
    add_history(&dump);
    for (size_t at = 0; at < dump.len; at += 7) {
        assert_true(file_write_fd(it.fd, dump.items + at, MIN(7, dump.len - at)));
        jit_space_poll(it.space);
    }
    EXPECT_AT(&it, 0x1001, 150, "earlier:5");
    EXPECT_AT(&it, 0x1009, 150, "earlier:6");
    EXPECT_AT(&it, 0x1009, 250, "overlap:0");
    EXPECT_AT(&it, 0x3001, 350, "migrant:0");
    EXPECT_AT(&it, 0x5001, 450, "migrant:0");
    EXPECT_AT(&it, 0x3001, 450, "[unknown]:0");
    assert_false(jit_store_take_finding(it.store, &(struct finding){ 0 }));

    struct jit_space *child = jit_space_fork(it.space, 0, 500);
    assert_ptr_equal(jit_space_find(child, 0x5001, 450), jit_space_find(it.space, 0x5001, 450));
    jit_space_destroy(child);
    finish(&it);
}

TEST(code_announced_only_at_exit_is_named)
{
    struct fixture it = start("jit-");
    jit_space_note_path(it.space, it.path);
    uint32_t location = locate(&it, 0x1001, 150);
    AUTO_VEC buffer dump = { 0 };
    add_history(&dump);
    assert_true(file_write_fd(it.fd, dump.items, dump.len));
    jit_space_destroy(it.space);
    it.space = NULL;
    // Stacks are counted even where no sample ends in them, as under a leaf of kernel time.
    for (int i = 0; i < 5; i++)
        namer_count_unnamed(it.namer, location);
    profile_add_tally(it.profile, TALLY_UNNAMED, 7);
    namer_settle_pending(it.namer);
    assert_int_equal(profile_tally(it.profile, TALLY_UNNAMED), 2);
    assert_string_equal(describe(&it, location), "earlier:5");
    finish(&it);
}

TEST(a_damaged_jitdump_gives_a_warning)
{
    uint64_t seed = 3;
    int warned = 0;
    for (int round = 0; round < 400; round++) {
        struct fixture it = start("jit-");
        AUTO_VEC buffer dump = { 0 };
        add_history(&dump);
        for (int i = 0; i < 4; i++)
            dump.items[random_below(&seed, dump.len)] = random_next(&seed);
        assert_true(file_write_fd(it.fd, dump.items, dump.len));
        jit_space_note_path(it.space, it.path);
        for (uint64_t address = 0x1000; address < 0x6000; address += 0x2004)
            assert_true(*describe(&it, locate(&it, address, 450)));
        struct finding found;
        warned += jit_store_take_finding(it.store, &found) && strcmp(found.subject, it.path) == 0;
        finish(&it);
    }
    assert_true(warned > 20);
}

TEST(a_perf_map_is_followed_as_it_grows)
{
    struct fixture it = start("perf-");
    dprintf(it.fd, "\xef\xbb\xbf"
                   "1000 20 first one\r\n\n0x2000 0x20 other\nnonsense\n1000 2");
    int64_t before = monotonic_ns();
    EXPECT_AT(&it, 0x1010, before, "first one:0");
    EXPECT_AT(&it, 0x201f, before, "other:0");
    dprintf(it.fd, "0 second\n");
    EXPECT_AT(&it, 0x1010, monotonic_ns(), "second:0");
    EXPECT_AT(&it, 0x1010, before, "first one:0");
    struct finding found;
    assert_true(jit_store_take_finding(it.store, &found));
    assert_string_equal(found.kind->code, "perf-map-lines-skipped");
    finish(&it);
}

TEST(the_map_of_an_earlier_process_is_ignored)
{
    struct fixture it = start("perf-");
    dprintf(it.fd, "1000 20 stale\n");
    assert_int_equal(futimens(it.fd, (struct timespec[]){ { 1000, 0 }, { 1000, 0 } }), 0);
    assert_null(jit_space_find(it.space, 0x1010, monotonic_ns()));
    finish(&it);
}

TEST(added_functions_have_inline_chains_until_removed)
{
    struct fixture it = start("jit-");
    const struct jit_frame frames[] = { { .line = 3 }, { "inner", "b.x", 9, 8 }, { .line = 4 } };
    const struct jit_line lines[] = { { 0, 0, 1 }, { 8, 1, 2 } };
    jit_space_add(it.space,
                  &(struct jit_function){ .name = "outer",
                                          .file = "a.x",
                                          .start = 0x1000,
                                          .size = 16,
                                          .lines = lines,
                                          .line_count = ARRAY_LEN(lines),
                                          .frames = frames,
                                          .frame_count = ARRAY_LEN(frames) },
                  100);
    jit_space_remove(it.space, 0x1000, 200);
    EXPECT_AT(&it, 0x1007, 150, "outer:3");
    EXPECT_AT(&it, 0x1008, 150, "inner:9 outer:4");
    assert_null(jit_space_find(it.space, 0x1008, 250));
    finish(&it);
}

enum {
    OBJECT_COUNT = 400,
    OBJECT_SIZE = 256 << 10, // so they are three times the budget
    CODE_SIZE = 16,
};

// An object file with one function, and the entry of GDB's list that announces it.
struct object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[2];
    char strings[32];
    struct {
        const void *next, *previous, *image;
        uint64_t size;
    } entry;
};

static uint8_t object_code[OBJECT_COUNT][CODE_SIZE];
// NOLINTNEXTLINE(bugprone-reserved-identifier): GDB's interface names it
struct gdb_descriptor __jit_debug_descriptor = { .version = 1 };

// They overlap: each one's image runs on over those after it.
static struct object *make_objects(void)
{
    struct object *objects = xcalloc(1, OBJECT_COUNT * sizeof *objects + OBJECT_SIZE);
    for (int i = 0; i < OBJECT_COUNT; i++) {
        uint64_t code = (uintptr_t)object_code[i];
        objects[i] = (struct object){
            .header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
                        .e_type = ET_EXEC,
                        .e_shoff = offsetof(struct object, sections),
                        .e_shentsize = sizeof(Elf64_Shdr),
                        .e_shnum = 4,
                        .e_shstrndx = 3 },
            .sections[1] = { .sh_type = SHT_NOBITS,
                             .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                             .sh_addr = code,
                             .sh_size = CODE_SIZE },
            .sections[2] = { .sh_type = SHT_SYMTAB,
                             .sh_offset = offsetof(struct object, symbols),
                             .sh_size = sizeof objects->symbols,
                             .sh_link = 3,
                             .sh_entsize = sizeof(Elf64_Sym) },
            .sections[3] = { .sh_type = SHT_STRTAB,
                             .sh_offset = offsetof(struct object, strings),
                             .sh_size = sizeof objects->strings },
            .symbols[1] = { 1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, code, CODE_SIZE },
            .entry = { i ? &objects[i - 1].entry : NULL, NULL, &objects[i], OBJECT_SIZE },
        };
        snprintf(objects[i].strings + 1, sizeof objects->strings - 1, "f%d", i);
    }
    return objects;
}

static struct module *sample_object(struct fixture *it, int index, size_t offset)
{
    uint64_t address = (uintptr_t)&object_code[index][offset];
    struct module *module = jit_space_find(it->space, address, monotonic_ns());
    assert_non_null(module);
    AUTO_FREE char *expected = xasprintf("f%d:0", index);
    assert_string_equal(describe(it, namer_location(it->namer, module, address)), expected);
    return module;
}

// Object 0 is hot at first, and the others are sampled once as they come. Then all are sampled
// again.
static void expect_images_bounded(struct fixture *it, const struct object *announced)
{
    struct module *modules[OBJECT_COUNT];
    for (int i = 0; i < OBJECT_COUNT; i++) {
        __jit_debug_descriptor.first_entry = announced ? (uintptr_t)&announced[i].entry : 0;
        for (int samples = i ? 1 : 1000; samples--;)
            modules[i] = sample_object(it, i, 0);
    }
    assert_false(module_lacks_image(modules[0]));
    assert_true(module_lacks_image(modules[1]));
    for (int i = 0; i < OBJECT_COUNT; i++)
        assert_ptr_equal(sample_object(it, i, 1), modules[i]);
    size_t held = 0;
    for (int i = 0; i < OBJECT_COUNT; i++)
        held += module_lacks_image(modules[i]) ? 0 : OBJECT_SIZE;
    assert_in_range(held, 16 << 20, 33 << 20);
    assert_int_equal(it->profile->attached.findings.len, 0);
}

TEST(cold_objects_lose_their_images_and_get_them_back)
{
    struct fixture it = start("jit-");
    AUTO_FREE struct object *objects = make_objects();
    struct module *self = module_open_path("/proc/self/exe");
    uint64_t descriptor;
    assert_true(module_find_symbol(self, "__jit_debug_descriptor", true, &descriptor));
    jit_space_note_module(it.space, self, (uintptr_t)&__jit_debug_descriptor - descriptor);
    expect_images_bounded(&it, objects);

    // One that the program has freed meanwhile cannot be named, and the profile says so.
    objects[1].strings[1] = 'x';
    uint64_t address = (uintptr_t)&object_code[1][2];
    assert_false(namer_has_symbol(it.namer, locate(&it, address, monotonic_ns())));
    assert_int_equal(it.profile->attached.findings.len, 1);
    finish(&it);
    module_destroy(self);
}

struct finder {
    struct jit_space *space;
    const struct object *objects;
};

static void find_object(void *context, uint64_t address)
{
    const struct finder *finder = context;
    const void *image = &finder->objects[(address - (uintptr_t)object_code) / CODE_SIZE];
    jit_space_add_object(finder->space, (struct bytes){ image, OBJECT_SIZE }, "");
}

TEST(a_finder_is_asked_again_for_an_image_that_was_dropped)
{
    struct fixture it = start("jit-");
    AUTO_FREE struct object *objects = make_objects();
    jit_space_set_finder(it.space, find_object, &(struct finder){ it.space, objects });
    expect_images_bounded(&it, NULL);
    finish(&it);
}

TEST(code_that_was_never_sampled_ends_with_its_last_process)
{
    struct fixture it = start("jit-");
    struct jit_space *parent = jit_space_create(it.store, 0, 1);
    for (uint64_t start = 0x1000; start <= 0x3000; start += 0x1000)
        jit_space_add(parent,
                      &(struct jit_function){
                          .name = "f", .start = start, .size = 1, .code = { object_code[0], 1 } },
                      1);
    struct jit_space *child = jit_space_fork(parent, 0, 2);
    jit_space_destroy(parent);
    assert_int_equal(it.store->function_bytes, 3);
    struct module *sampled = jit_space_find(child, 0x2000, 2);
    jit_space_destroy(child);
    assert_int_equal(it.store->function_bytes, 1);
    assert_ptr_equal(it.store->imageless.oldest, it.store->imageless.newest);
    assert_string_equal(describe(&it, namer_location(it.namer, sampled, 0x2000)), "f:0");
    finish(&it);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jitdump_is_read_by_time_in_pieces_of_any_size),
        cmocka_unit_test(code_announced_only_at_exit_is_named),
        cmocka_unit_test(a_damaged_jitdump_gives_a_warning),
        cmocka_unit_test(a_perf_map_is_followed_as_it_grows),
        cmocka_unit_test(the_map_of_an_earlier_process_is_ignored),
        cmocka_unit_test(added_functions_have_inline_chains_until_removed),
        cmocka_unit_test(cold_objects_lose_their_images_and_get_them_back),
        cmocka_unit_test(a_finder_is_asked_again_for_an_image_that_was_dropped),
        cmocka_unit_test(code_that_was_never_sampled_ends_with_its_last_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
