// The PE reader and its unwind rules, on a made-up DLL. Real files are read in tests/ports.
#include "unit.h"

#include "symbols/module_internal.h"
#include "symbols/module_reader.h"
#include "symbols/pe/unwind_info.h"

// The file is laid out as in memory. Registers have DWARF's numbers.
enum {
    SIZE = 0x1000,
    CODE = 0x200,
    FUNCTIONS = 0x800,
    RECORDS = 0x900,
    EXPORTS = 0xc00,
    RBX = 3,
    RSI = 4,
    RBP = 6,
    RSP = 7,
    R12 = 12,
};
enum {
    PLAIN = CODE,
    FRAMED = 0x280,
    PIECE = 0x300,
    COLD = 0x340,
    HANDLER = 0x380,
    LOOPED = 0x3c0,
    LEAF = 0x400,
};

static uint8_t image[SIZE + 1];
static size_t function_count;

#define PUT(at, ...) \
    memcpy(image + (at), (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))
#define PUT_WORDS(at, ...) \
    memcpy(image + (at), (uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ }))

// Returns where its record goes.
static uint32_t list_function(uint32_t start)
{
    uint32_t record = RECORDS + 32 * (uint32_t)function_count;
    PUT_WORDS(FUNCTIONS + 12 * function_count, start, start + 0x40, record);
    function_count++;
    return record;
}

static void put_headers(void)
{
    PUT(0, 'M', 'Z');
    PUT(0x3c, 0x40, 0, 0, 0, 'P', 'E', 0, 0, 0x64, 0x86, 2);
    PUT(0x54, 0xf0, 0, 0x22, 0x20, 0x0b, 0x02);
    PUT_WORDS(0xc4, 16, EXPORTS, 0x100, 0, 0, 0, 0, FUNCTIONS, 12 * (uint32_t)function_count);
    PUT_WORDS(0x148, 'c', 0, FUNCTIONS - CODE, CODE, FUNCTIONS - CODE, CODE, 0, 0, 0, 0x60000020);
    PUT_WORDS(0x170, 'd', 0, SIZE - FUNCTIONS, FUNCTIONS, SIZE - FUNCTIONS, FUNCTIONS, 0, 0, 0,
              0x40000040);
    const uint32_t addresses = EXPORTS + 0x30, names = EXPORTS + 0x40, indices = EXPORTS + 0x50,
                   texts = EXPORTS + 0x60;
    PUT_WORDS(EXPORTS + 20, 3, 3, addresses, names, indices);
    PUT_WORDS(addresses, PLAIN, LEAF, texts);
    PUT_WORDS(names, texts, texts + 6, texts + 11);
    PUT(indices, 0, 0, 1, 0, 2, 0);
    memcpy(image + texts, "plain\0leaf\0forwarded", 21);
}

static int make_image(void **state)
{
    (void)state;
    memset(image + CODE, 0x90, FUNCTIONS - CODE);
    // push %r12; push %rbx; sub $40,%rsp
    PUT(PLAIN, 0x41, 0x54, 0x53, 0x48, 0x83, 0xec, 0x28);
    uint32_t plain = list_function(PLAIN);
    PUT(plain, 1, 7, 3, 0, 7, 0x42, 3, 0x30, 2, 0xc0);
    // add $40,%rsp; pop %rbx; pop %r12; vzeroupper; ret
    PUT(PLAIN + 0x10, 0x48, 0x83, 0xc4, 0x28, 0x5b, 0x41, 0x5c, 0xc5, 0xf8, 0x77, 0xc3);
    // Jumps: to its cold part, to another function, within itself, by a switch, and by a pointer.
    PUT(PLAIN + 0x20, 0xe9, 0x1b, 1, 0, 0, 0xeb, 0x59, 0xeb, 0xe0, 0xff, 0xe0, 0x48, 0xff, 0xe0);

    // mov %rbx,8(%rsp); push %rbp; sub $0x1000,%rsp; lea 32(%rsp),%rbp
    uint32_t record = list_function(FRAMED);
    PUT(record, 1, 18, 6, 0x25, 18, 0x03, 13, 0x34, 2, 2, 13, 0x01, 0, 2, 6, 0x50);
    // A later piece of the first, which begins with mov %rsi,16(%rsp).
    record = list_function(PIECE);
    PUT(record, 1 | 4 << 3, 5, 2, 0, 5, 0x64, 2, 0);
    PUT_WORDS(record + 8, PLAIN, PLAIN + 0x40, plain);
    record = list_function(COLD);
    PUT(record, 2, 0, 3, 0, 6, 0x16, 0, 0x06, 0, 0x62);
    record = list_function(HANDLER);
    PUT(record, 1, 0, 2, 0, 0, 0x12, 0, 0x0a);
    record = list_function(LOOPED);
    PUT_WORDS(record, 1 | 4 << 3, LOOPED, LOOPED + 0x40, record);
    PUT(LEAF + 4, 0xc3);
    put_headers();
    return 0;
}

static bool find_row(uint64_t address, bool is_return, struct unwind_row *row)
{
    struct pe_file pe;
    assert_null(pe_parse(&pe, (struct bytes){ image, SIZE }));
    bool is_found = pe_unwind_row(&pe, address, is_return, row);
    pe_deinit(&pe);
    return is_found;
}

static struct unwind_row assert_frame(uint64_t address, unsigned base, int64_t size)
{
    struct unwind_row row;
    assert_true(find_row(address, false, &row));
    assert_int_equal(row.cfa.base, base);
    assert_int_equal(row.cfa_addend, size);
    assert_int_equal(row.registers[REGISTER_PC].offset, row.is_signal_frame ? 0 : -8);
    return row;
}

static void assert_saved(struct unwind_row row, unsigned number, int64_t offset)
{
    assert_int_equal(row.registers[number].kind, RECOVER_AT_CFA);
    assert_int_equal(row.registers[number].offset, offset);
}

TEST(a_prologue_counts_as_far_as_it_has_run)
{
    assert_frame(PLAIN, RSP, 8);
    assert_int_equal(assert_frame(PLAIN + 2, RSP, 16).registers[RBX].kind, RECOVER_SAME);
    assert_saved(assert_frame(PLAIN + 3, RSP, 24), RBX, -24);
    assert_saved(assert_frame(PLAIN + 7, RSP, 64), R12, -16);
}

TEST(an_epilogue_is_read_from_the_code)
{
    assert_frame(PLAIN + 0x10, RSP, 64);
    assert_saved(assert_frame(PLAIN + 0x14, RSP, 24), RBX, -24);
    assert_int_equal(assert_frame(PLAIN + 0x15, RSP, 16).registers[RBX].kind, RECOVER_SAME);
    assert_frame(PLAIN + 0x17, RSP, 8);
    assert_frame(PLAIN + 0x1a, RSP, 8);
    // The last byte of a call may look like one.
    struct unwind_row row;
    assert_true(find_row(PLAIN + 0x1a, true, &row));
    assert_int_equal(row.cfa_addend, 64);
}

TEST(only_a_tail_call_has_given_up_the_frame)
{
    assert_frame(PLAIN + 0x20, RSP, 64);
    assert_frame(PLAIN + 0x25, RSP, 8);
    assert_frame(PLAIN + 0x27, RSP, 64);
    assert_frame(PLAIN + 0x29, RSP, 64);
    assert_frame(PLAIN + 0x2b, RSP, 8);
    assert_frame(COLD, RSP, 64);
}

TEST(a_frame_register_takes_over_once_it_is_set)
{
    assert_saved(assert_frame(FRAMED + 13, RSP, 0x1010), RBX, 0);
    struct unwind_row row = assert_frame(FRAMED + 18, RBP, 0x1010 - 32);
    assert_saved(row, RBX, 0);
    assert_saved(row, RBP, -16);
}

TEST(a_chained_piece_adds_to_its_function)
{
    assert_int_equal(assert_frame(PIECE, RSP, 64).registers[RSI].kind, RECOVER_SAME);
    struct unwind_row row = assert_frame(PIECE + 5, RSP, 64);
    assert_saved(row, RSI, -48);
    assert_saved(row, R12, -16);
    assert_int_equal(row.function_start, PLAIN);
    assert_false(find_row(LOOPED, false, &row));
    assert_false(find_row(LEAF, false, &row));
}

TEST(a_machine_frame_gives_the_interrupted_stack)
{
    struct unwind_row row = assert_frame(HANDLER, RSP, 16);
    assert_true(row.is_signal_frame);
    assert_saved(row, RSP, 24);
}

static const char *name_at(struct module_reader *reader, uint64_t address)
{
    struct symbol symbol;
    return module_reader_symbol(reader, address, &symbol) ? symbol.name : "none";
}

TEST(an_export_names_only_its_own_function)
{
    struct module *module = module_open_image((struct bytes){ image, SIZE }, "made.dll");
    struct module_reader *reader = module_reader_create(module, (struct search_path){ 0 }, false);
    assert_string_equal(name_at(reader, PLAIN + 9), "plain");
    assert_string_equal(name_at(reader, PIECE + 9), "plain");
    assert_string_equal(name_at(reader, FRAMED + 9), "");
    assert_string_equal(name_at(reader, LEAF + 2), "leaf");
    assert_string_equal(name_at(reader, LEAF + 16), "none");
    uint64_t address;
    assert_true(module_find_symbol(module, "leaf", false, &address));
    assert_int_equal(address, LEAF);
    assert_false(module_find_symbol(module, "forwarded", true, &address));
    assert_int_equal(module_load_bias(module, 0x70000, 0), 0x70000);
    module_reader_destroy(reader);
    module_destroy(module);
}

TEST(damage_is_reported_or_harmless)
{
    uint64_t seed = 1;
    for (size_t size = 2; size < SIZE; size += 13) {
        struct module *module = module_open_image((struct bytes){ image, size }, "cut.dll");
        assert_non_null(module_problem(module));
        module_destroy(module);
    }
    for (int round = 0; round < 300; round++) {
        uint8_t copy[SIZE];
        memcpy(copy, image, SIZE);
        for (int i = 0; i < 40; i++)
            copy[2 + random_below(&seed, EXPORTS + 0x80)] = (uint8_t)random_next(&seed);
        struct module *module = module_open_image((struct bytes){ copy, SIZE }, "bad.dll");
        struct module_reader *reader =
            module_reader_create(module, (struct search_path){ 0 }, false);
        for (uint64_t address = CODE; address < LEAF + 32; address += 5) {
            struct unwind_row row;
            struct symbol symbol;
            if (pe_unwind_row(module->pe, address, round % 2, &row))
                assert_int_not_equal(row.registers[REGISTER_PC].kind, RECOVER_SAME);
            if (module_reader_symbol(reader, address, &symbol))
                assert_true(symbol.start <= symbol.limit);
        }
        module_reader_destroy(reader);
        module_destroy(module);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prologue_counts_as_far_as_it_has_run),
        cmocka_unit_test(an_epilogue_is_read_from_the_code),
        cmocka_unit_test(only_a_tail_call_has_given_up_the_frame),
        cmocka_unit_test(a_frame_register_takes_over_once_it_is_set),
        cmocka_unit_test(a_chained_piece_adds_to_its_function),
        cmocka_unit_test(a_machine_frame_gives_the_interrupted_stack),
        cmocka_unit_test(an_export_names_only_its_own_function),
        cmocka_unit_test(damage_is_reported_or_harmless),
    };
    return cmocka_run_group_tests(tests, make_image, NULL);
}
