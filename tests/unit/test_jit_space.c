// This process plays the JIT.
#include "os/clock.h"
#include "os/file.h"
#include "record/namer.h"
#include "symbols/jit/space.h"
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
    profile_add_metric(it.profile, METRIC_SAMPLES, UNIT_COUNT);
    uint32_t sample = profile_sample(it.profile, profile_stack(it.profile, 0, location), 0);
    profile_values(it.profile, sample)[0] = 5;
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jitdump_is_read_by_time_in_pieces_of_any_size),
        cmocka_unit_test(code_announced_only_at_exit_is_named),
        cmocka_unit_test(a_damaged_jitdump_gives_a_warning),
        cmocka_unit_test(a_perf_map_is_followed_as_it_grows),
        cmocka_unit_test(the_map_of_an_earlier_process_is_ignored),
        cmocka_unit_test(added_functions_have_inline_chains_until_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
