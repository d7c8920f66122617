// AArch64 code as any build reads it. The words are the GNU assembler's.
#include "unit.h"

#include "arch/decoder.h"
#include "base/text.h"

enum {
    ADDRESS = 0x10000,
    NOP = (int)0xd503201f,
};

#define CODE(...)                                                  \
    ((struct bytes){ (const uint8_t *)(uint32_t[]){ __VA_ARGS__ }, \
                     sizeof(uint32_t[]){ __VA_ARGS__ } })

static void add_register(buffer *out, unsigned number)
{
    buffer_printf(out, "%c%u", "xvp"[(number - 1) / 32], (number - 1) % 32);
}

static void add_operand(buffer *out, const char *mark, struct operand operand)
{
    if (!operand.kind)
        return;
    buffer_printf(out, " %s%s", mark, operand.kind == OPERAND_MEMORY ? "[" : "");
    if (operand.base)
        add_register(out, operand.base);
    if (operand.index) {
        buffer_printf(out, "+%u*", operand.scale);
        add_register(out, operand.index);
    }
    if (operand.offset || !(operand.base || operand.index))
        buffer_printf(out, "%+d", (int)operand.offset);
    if (operand.kind == OPERAND_MEMORY)
        buffer_printf(out, "]%u", operand.size);
}

// Its results after =, its inputs, and after @ how it advances an address.
static void add_operands(buffer *out, const struct operation *operation)
{
    add_operand(out, "=", operation->result);
    add_operand(out, "=", operation->second_result);
    for (size_t i = 0; i < OPERATION_INPUTS; i++)
        add_operand(out, "", operation->inputs[i]);
    add_operand(out, "@", operation->advance);
}

static const struct example {
    uint32_t word;
    const char *text;
    enum operation_kind kind;
    const char *operands;
    unsigned float_bits, vector_bits;
    bool is_scalable;
} examples[] = {
// clang-format off
#define PLAIN 0, 0, false
    { 0x1e622821, "fadd d1, d1, d2", OPERATION_ADD, " =v1 v1 v2", 64, 0, false },
    { 0x5fa19000, "fmul s0, s0, v1.s[1]", OPERATION_MULTIPLY, " =v0 v0 v1", 32, 0, false },
    { 0x1f410c40, "fmadd d0, d2, d1, d3", OPERATION_MULTIPLY_ADD, " =v0 v3 v2 v1", 64, 0, false },
    { 0x1fe18c40, "fnmsub h0, h2, h1, h3", OPERATION_ARITHMETIC, " =v0 v2 v1 v3", 16, 0, false },
    { 0x1e61c020, "fsqrt d0, d1", OPERATION_DIVIDE, " =v0 v1", 64, 0, false },
    { 0x1e602008, "fcmp d0, #0.0", OPERATION_COMPARE, " v0 +0", 64, 0, false },
    { 0x4e61cc40, "fmla v0.2d, v2.2d, v1.2d", OPERATION_MULTIPLY_ADD, " =v0 v0 v2 v1", 64, 128, false },
    { 0x0fa11040, "fmla v0.2s, v2.2s, v1.s[1]", OPERATION_MULTIPLY_ADD, " =v0 v0 v2 v1", 32, 64, false },
    { 0x7e70d800, "faddp d0, v0.2d", OPERATION_ARITHMETIC, " =v0 v0", 64, 128, false },
    { 0x6e42fc20, "bfdot v0.4s, v1.8h, v2.8h", OPERATION_ARITHMETIC, " =v0 v0 v1 v2", 32, 128, false },
    { 0x65e18440, "fmad z0.d, p1/m, z2.d, z1.d", OPERATION_MULTIPLY_ADD, " =v0 v1 v0 v2", 64, 128, true },
    { 0x65c08001, "fadd z1.d, p0/m, z1.d, z0.d", OPERATION_ADD, " =v1 v1 v0", 64, 128, true },
    { 0x65d82020, "fadda d0, p0, d0, z1.d", OPERATION_ARITHMETIC, " =v0 v0 v1", 64, 128, true },
    { 0x65cc8461, "fdivr z1.d, p1/m, z1.d, z3.d", OPERATION_DIVIDE, " =v1 v1 v3", 64, 128, true },
    { 0x1e60cc20, "fcsel d0, d1, d0, gt", OPERATION_SELECT, " =v0 v1 v0", PLAIN },
    { 0x1e634020, "bfcvt h0, s1", OPERATION_OTHER, " =v0 v1", PLAIN },
    { 0x4ea28420, "add v0.4s, v1.4s, v2.4s", OPERATION_OTHER, " =v0 v1 v2", PLAIN },
    { 0x4e181c01, "mov v1.d[1], x0", OPERATION_OTHER, " =v1 v1 x0", PLAIN },
    { 0x25e11c00, "whilelo p0.d, x0, x1", OPERATION_OTHER, " =p0 x0 x1", PLAIN },

    { 0x9ac20c20, "sdiv x0, x1, x2", OPERATION_DIVIDE, " =x0 x1 x2", PLAIN },
    { 0x8b020c01, "add x1, x0, x2, lsl #3", OPERATION_ADD, " =x1 x0 +8*x2", PLAIN },
    { 0x8b22c001, "add x1, x0, w2, sxtw", OPERATION_ADD, " =x1 x0 x2", PLAIN },
    { 0x8b420c01, "add x1, x0, x2, lsr #3", OPERATION_OTHER, " =x1 x0 x2", PLAIN },
    { 0x91400401, "add x1, x0, #1, lsl #12", OPERATION_ADD, " =x1 x0 +4096", PLAIN },
    { 0xcb0103e0, "neg x0, x1", OPERATION_SUBTRACT, " =x0 +0 x1", PLAIN },
    { 0x9b020c20, "madd x0, x1, x2, x3", OPERATION_MULTIPLY_ADD, " =x0 x3 x1 x2", PLAIN },
    { 0x937d7c20, "sbfiz x0, x1, #3, #0x20", OPERATION_SHIFT_LEFT, " =x0 x1 +3", PLAIN },
    { 0x928000e0, "mov x0, #-8", OPERATION_COPY, " =x0 -8", PLAIN },

    { 0xfc408401, "ldr d1, [x0], #8", OPERATION_COPY, " =v1 [x0]8 @x0+8", PLAIN },
    { 0xfc5f8d41, "ldr d1, [x10, #-8]!", OPERATION_COPY, " =v1 [x10-8]8 @x10-8", PLAIN },
    { 0x78e3d802, "ldrsh w2, [x0, w3, sxtw #1]", OPERATION_COPY, " =x2 [x0+2*x3]2", PLAIN },
    { 0x6d7f0540, "ldp d0, d1, [x10, #-0x10]", OPERATION_COPY, " =v0 =v1 [x10-16]16 [x10-8]0", PLAIN },
    { 0xa9bc7bfd, "stp x29, x30, [sp, #-0x40]!", OPERATION_COPY, " =[x31-64]16 =[x31-56]0 x29 x30 @x31-64", PLAIN },
    { 0xf900001f, "str xzr, [x0]", OPERATION_COPY, " =[x0]8 +0", PLAIN },
    { 0x5c000080, "ldr d0, 0x10010", OPERATION_COPY, " =v0 [+65552]8", PLAIN },
    { 0x4cc2ac00, "ld1 {v0.2d, v1.2d}, [x0], x2", OPERATION_COPY, " =v0 [x0]32 @x0+1*x2", PLAIN },
    { 0x4d408400, "ld1 {v0.d}[1], [x0]", OPERATION_OTHER, " =v0 [x0]8 v0", PLAIN },
    { 0xc5e1c000, "ld1d {z0.d}, p0/z, [x0, z1.d, lsl #3]", OPERATION_COPY, " =v0 [x0+8*v1]16", PLAIN },
    { 0xe5404080, "st1w {z0.s}, p0, [x4, x0, lsl #2]", OPERATION_COPY, " =[x4+4*x0]16 v0", PLAIN },
    { 0xb8e00041, "ldaddal w0, w1, [x2]", OPERATION_OTHER, " =[x2]4 =x1 [x2]4 x0", PLAIN },
    { 0xc8e0fc41, "casal x0, x1, [x2]", OPERATION_OTHER, " =[x2]8 =x0 [x2]8 x0 x1", PLAIN },
    { 0xc802fc20, "stlxr w2, x0, [x1]", OPERATION_OTHER, " =[x1]8 =x2 x0", PLAIN },
    { 0xf9800000, "prfm pldl1keep, [x0]", OPERATION_OTHER, "", PLAIN },

    { 0xb4000041, "cbz x1, 0x10008", OPERATION_BRANCH, " x1", PLAIN },
    { 0x371fffc2, "tbnz w2, #3, 0xfff8", OPERATION_BRANCH, " x2", PLAIN },
    { 0x54ffffe1, "b.ne 0xfffc", OPERATION_BRANCH, "", PLAIN },
    { 0x17ffffff, "b 0xfffc", OPERATION_JUMP, "", PLAIN },
    { 0x94000064, "bl 0x10190", OPERATION_CALL, " =x0", PLAIN },
    { 0xd73f0801, "blraa x0, x1", OPERATION_CALL, " =x0", PLAIN },
    { 0xd61f0220, "br x17", OPERATION_LEAVE, "", PLAIN },
    { 0xd65f0bff, "retaa", OPERATION_LEAVE, "", PLAIN },
    { 0xd503233f, "paciasp", OPERATION_OTHER, "", PLAIN },
    { 0xffffffff, ".inst 0xffffffff", OPERATION_LEAVE, "", PLAIN },
    // clang-format on
};

TEST(instructions_have_their_text_class_and_operands)
{
    for (const struct example *example = examples; example < examples + ARRAY_LEN(examples);
         example++) {
        char text[DECODED_TEXT_SIZE];
        assert_int_equal(aarch64_decoder.decode(CODE(example->word), ADDRESS, text).size, 4);
        assert_string_equal(text, example->text);
        struct operation operation = aarch64_decoder.describe(CODE(example->word), ADDRESS);
        AUTO_VEC buffer operands = { 0 };
        add_operands(&operands, &operation);
        assert_string_equal(buffer_text(&operands), example->operands);
        assert_int_equal(operation.kind, example->kind);
        assert_int_equal(operation.float_bits, example->float_bits);
        assert_int_equal(operation.vector_bits, example->vector_bits);
        assert_int_equal(operation.is_scalable, example->is_scalable);
    }
}

// The targets come from the bits, and the text and the class from Capstone.
TEST(any_word_is_read_alike_from_its_bits_and_from_its_text)
{
    uint64_t seed = 1;
    size_t targets = 0;
    for (int i = 0; i < 20000; i++) {
        uint32_t word = (uint32_t)random_next(&seed);
        uint64_t address = (uint64_t)1 << 40;
        char text[DECODED_TEXT_SIZE];
        struct decoded decoded = aarch64_decoder.decode(CODE(word), address, text);
        enum operation_kind kind = aarch64_decoder.describe(CODE(word), address).kind;
        if (kind != OPERATION_LEAVE && !text_starts_with(text, "svc"))
            assert_int_equal(decoded.is_branch, kind >= OPERATION_BRANCH);
        if (decoded.target) {
            assert_int_equal(decoded.target, strtoull(strrchr(text, ' '), NULL, 16));
            assert_int_equal(decoded.target,
                             aarch64_decoder.decode(CODE(word), address, NULL).target);
            targets++;
        }
    }
    assert_true(targets > 1000);
}

TEST(a_cut_instruction_is_bad)
{
    char text[DECODED_TEXT_SIZE];
    struct bytes cut = { (const uint8_t *)"\x1f\x20\x03", 3 };
    assert_int_equal(aarch64_decoder.decode(cut, ADDRESS, text).size, 3);
    assert_string_equal(text, "(bad)");
    assert_int_equal(aarch64_decoder.describe(cut, ADDRESS).kind, OPERATION_LEAVE);
}

static uint64_t target_of(struct bytes code)
{
    return aarch64_decoder.decode(code, ADDRESS + 0x670, NULL).target;
}

TEST(a_page_refers_to_the_address_that_later_code_completes)
{
    const uint32_t page = 0x90000110, load = 0xf9400a11, add = 0x91002210; // all of x16
    const uint32_t overwrite = 0xd2800010, call = 0x94000064;
    assert_int_equal(target_of(CODE(page, load)), ADDRESS + 0x20010);
    assert_int_equal(target_of(CODE(page, NOP, add)), ADDRESS + 0x20008);
    assert_int_equal(target_of(CODE(page, overwrite, add)), 0);
    assert_int_equal(target_of(CODE(page, call, add)), 0);
    assert_int_equal(target_of(CODE(page)), 0);
}

TEST(stubs_of_any_size_are_told_apart)
{
    const uint32_t bti = 0xd503245f, page = 0x90000110, add = 0x91002210, jump = 0xd61f0220;
    const uint32_t authenticate = 0xd503219f;
    struct section plt = { CODE(0xa9bf7bf0, page, 0xf9400211, add, jump, NOP, NOP, NOP, //
                                page, 0xf9400611, add, jump,                            //
                                bti, page, 0xf9400a11, add, authenticate, jump),
                           ADDRESS };
    static const uint64_t starts[] = { 0, 32, 48, 72 };
    for (size_t i = 0; i < 3; i++) {
        for (uint64_t at = starts[i]; at < starts[i + 1]; at++) {
            struct plt_stub stub = aarch64_decoder.plt_stub(plt, 0, ADDRESS + at);
            assert_int_equal(stub.start, ADDRESS + starts[i]);
            assert_int_equal(stub.limit, ADDRESS + starts[i + 1]);
            assert_int_equal(stub.slot, ADDRESS + 0x20000 + 8 * i);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_have_their_text_class_and_operands),
        cmocka_unit_test(any_word_is_read_alike_from_its_bits_and_from_its_text),
        cmocka_unit_test(a_cut_instruction_is_bad),
        cmocka_unit_test(a_page_refers_to_the_address_that_later_code_completes),
        cmocka_unit_test(stubs_of_any_size_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
