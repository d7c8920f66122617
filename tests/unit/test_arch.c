// What is read of machine code, and that code for another architecture is never misread.
#include "unit.h"

#include "arch/arch.h"
#include "arch/decoder.h"
#include "arch/relocation.h"
#include "profile/vocabulary.h"
#include "symbols/disassembly.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

enum {
    ADDRESS = 0x1000
};

// A profile with one location, at ADDRESS in the file at `path`.
static struct profile *profile_of(const char *path)
{
    struct profile *profile = profile_create();
    uint32_t mapping =
        profile_mapping(profile, (struct mapping){ .file = profile_string(profile, path) });
    profile_location(profile, (struct location){ .mapping = mapping, .address = ADDRESS }, NULL);
    return profile;
}

// The text of that location's instruction, or the reason why there is none.
static char *disassemble(const struct profile *profile)
{
    struct error error;
    struct disassembler *disassembler = disassembler_create(profile, NULL, 0);
    const struct disassembly *code = disassembler_at(disassembler, 1, &error);
    char *text = xstrdup(code ? code->instructions.items[0].text : error.message);
    disassembler_destroy(disassembler);
    return text;
}

TEST(saved_code_is_decoded_by_the_architecture_that_its_profile_states)
{
    static const char *const cases[][2] = {
        { NULL, "ret" },
        { "x86_64", "ret" },
        { "aarch64", "(bad)" },
        { "mixed", "the profiles are of different architectures; give those of one" },
        { "riscv64",
          "the profile's architecture is riscv64, which this build of Auger cannot disassemble" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_PROFILE struct profile *profile = profile_of("[jit]");
        profile_add_code(profile, &(struct code){ .mapping = profile->locations.items[1].mapping,
                                                  .address = ADDRESS,
                                                  .bytes = { (const uint8_t *)"\xc3", 1 } });
        if (cases[i][0])
            profile_set_fact(profile, FACT_ARCHITECTURE, cases[i][0]);
        AUTO_FREE char *text = disassemble(profile);
        assert_string_equal(text, cases[i][1]);
    }
}

TEST(a_binary_for_another_architecture_is_refused)
{
    const Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                                             ELFDATA2LSB },
                                .e_type = ET_EXEC,
                                .e_machine = EM_RISCV };
    char path[] = "/tmp/auger-foreign-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, &header, sizeof header), sizeof header);
    close(fd);
    AUTO_PROFILE struct profile *profile = profile_of(path);
    AUTO_FREE char *text = disassemble(profile);
    unlink(path);
    assert_non_null(strstr(text, "(ELF machine 243) that this build of Auger cannot disassemble"));
}

TEST(this_build_decodes_its_own_architecture)
{
    assert_non_null(decoder_named(ARCH_NAME));
    assert_ptr_equal(decoder_named(ARCH_NAME), decoder_of_elf_machine(ARCH_ELF_MACHINE));
}

TEST(a_pointer_relocation_is_a_whole_absolute_word)
{
    const uint64_t linked = 0x7f1234567890;
    struct data_relocation relocation = relocation_in_data(ARCH_RELOCATION_POINTER);
    assert_int_equal(relocation.width, sizeof linked);
    assert_false(relocation.is_relative);
    assert_int_equal(relocation_in_data(ARCH_RELOCATION_JUMP_SLOT).width, 0);
    struct bytes code = { (const uint8_t *)&linked, sizeof linked };
    assert_int_equal(relocation_linked_address(ARCH_RELOCATION_POINTER, code, ADDRESS), linked);
    code.size--;
    assert_int_equal(relocation_linked_address(ARCH_RELOCATION_POINTER, code, ADDRESS), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saved_code_is_decoded_by_the_architecture_that_its_profile_states),
        cmocka_unit_test(a_binary_for_another_architecture_is_refused),
        cmocka_unit_test(this_build_decodes_its_own_architecture),
        cmocka_unit_test(a_pointer_relocation_is_a_whole_absolute_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
