#include "unit.h"

#include "base/cursor.h"
#include "base/strtab.h"
#include "base/text.h"

TEST(map_agrees_with_an_array_under_random_changes)
{
    enum {
        KEYS = 500
    };
    uint64_t seed = 1, expected[KEYS] = { 0 };
    struct u64_map map = { 0 };
    for (uint64_t step = 1; step < 50000; step++) {
        uint32_t key = random_below(&seed, KEYS);
        const uint64_t *found = u64_map_find(&map, key);
        assert_int_equal(found ? *found : 0, expected[key]);
        if (random_below(&seed, 2)) {
            *u64_map_slot(&map, key) = expected[key] = step;
        } else {
            assert_int_equal(u64_map_remove(&map, key), expected[key] != 0);
            expected[key] = 0;
        }
    }
    u64_map_deinit(&map);
}

TEST(equal_strings_share_an_id)
{
    struct strtab table;
    strtab_init(&table);
    str_id id = strtab_add(&table, "solve!");
    assert_int_equal(strtab_add_n(&table, "solve!!", 6), id);
    assert_int_not_equal(strtab_add(&table, "solve"), id);
    assert_int_equal(strtab_add(&table, ""), 0);
    assert_int_equal(strtab_find(&table, "absent"), 0);
    assert_string_equal(strtab_text(&table, id), "solve!");
    strtab_deinit(&table);
}

TEST(cursor_reads_leb128_and_stays_failed)
{
    static const uint8_t data[] = { 0xe5, 0x8e, 0x26, 0xc0, 0xbb, 0x78, 0x80 };
    struct cursor cursor = cursor_over((struct bytes){ data, sizeof data });
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_int_equal(cursor_sleb(&cursor), -123456);
    assert_false(cursor.bad);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.bad);
}

TEST(printable_text_keeps_letters_and_escapes_controls)
{
    AUTO_VEC buffer out = { 0 };
    text_add_printable(&out, "∇f\x1b[0m\xc2\x9b\xff");
    assert_string_equal(buffer_text(&out), "∇f\\x1b[0m\\xc2\\x9b\\xff");
}

TEST(malformed_text_is_escaped_and_the_rest_kept)
{
    // An overlong slash, a surrogate, and a character that the end cuts short.
    static const char text[] = "é\n\xc0\xaf∇\xed\xa0\x80😀\xe2\x88\x87";
    struct bytes cut = { (const uint8_t *)text, strlen(text) - 1 };
    AUTO_VEC buffer out = { 0 };
    text_add_as_utf8(&out, cut);
    assert_string_equal(buffer_text(&out), "é\n\\xc0\\xaf∇\\xed\\xa0\\x80😀\\xe2\\x88");
    assert_false(text_is_utf8(cut));
    assert_true(text_is_utf8(buffer_bytes(&out)));
}

TEST(text_is_cut_between_characters)
{
    static const size_t whole[] = { 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 10 };
    for (size_t most = 0; most < ARRAY_LEN(whole); most++)
        assert_int_equal(text_whole_length("aé∇😀", most), whole[most]);
}

// Saved files hold build ids that are such hashes.
TEST(the_hash_of_bytes_is_that_of_reading_them_one_by_one)
{
    const uint8_t text[] = "The \xff bytes of some machine code";
    for (size_t size = 0; size < sizeof text; size++) {
        uint64_t hash = size, word = 0;
        for (size_t i = 0; i < size / 8; i++)
            hash = hash_mix(hash, cursor_u64(&(struct cursor){ text + 8 * i, 8, false }));
        for (size_t i = size / 8 * 8; i < size; i++)
            word = word << 8 | text[i];
        assert_int_equal(hash_bytes(text, size), hash_u64(hash_mix(hash, word)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array_under_random_changes),
        cmocka_unit_test(the_hash_of_bytes_is_that_of_reading_them_one_by_one),
        cmocka_unit_test(equal_strings_share_an_id),
        cmocka_unit_test(cursor_reads_leb128_and_stays_failed),
        cmocka_unit_test(printable_text_keeps_letters_and_escapes_controls),
        cmocka_unit_test(malformed_text_is_escaped_and_the_rest_kept),
        cmocka_unit_test(text_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
