// Pages of 4, 16 and 64 KB, whichever this machine has.
#include "unit.h"

#include "capture/perf/ring.h"
#include "os/file.h"
#include "symbols/binary_finder.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#define BIAS UINT64_C(0xaaaab0000000)

enum {
    LARGEST_PAGE = 64 << 10,
    CODE_OFFSET = 0x15a40,
    CODE_ADDRESS = CODE_OFFSET + LARGEST_PAGE,
    CODE_SIZE = 0x1300,
};

// As lld lays out a file for AArch64: the code shares a page of the file with the data before it.
// A debug file keeps the addresses of its segments, and has none of their bytes.
static struct module *module_of(bool is_debug_file)
{
    static struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[2];
        Elf64_Shdr sections[3];
        char names[8];
        uint8_t rest[CODE_OFFSET + CODE_SIZE];
    } file;
    file.header =
        (Elf64_Ehdr){ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
                      .e_type = ET_DYN,
                      .e_machine = EM_AARCH64,
                      .e_phoff = sizeof file.header,
                      .e_phentsize = sizeof *file.segments,
                      .e_phnum = 2,
                      .e_shoff = offsetof(typeof(file), sections),
                      .e_shentsize = sizeof *file.sections,
                      .e_shnum = is_debug_file ? 3 : 0,
                      .e_shstrndx = is_debug_file ? 2 : 0 };
    memcpy(file.names, "\0.text", sizeof "\0.text");
    file.sections[1] = (Elf64_Shdr){ .sh_name = 1, .sh_type = SHT_NOBITS };
    file.sections[2] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
                                     .sh_offset = offsetof(typeof(file), names),
                                     .sh_size = sizeof file.names };
    file.segments[0] =
        (Elf64_Phdr){ PT_LOAD, PF_R, 0, 0, 0, CODE_OFFSET, CODE_OFFSET, LARGEST_PAGE };
    file.segments[1] = (Elf64_Phdr){ .p_type = PT_LOAD,
                                     .p_flags = PF_R | PF_X,
                                     .p_offset = is_debug_file ? 0 : CODE_OFFSET,
                                     .p_vaddr = CODE_ADDRESS,
                                     .p_filesz = is_debug_file ? 0 : CODE_SIZE,
                                     .p_memsz = CODE_SIZE,
                                     .p_align = LARGEST_PAGE };
    return module_open_image((struct bytes){ (const uint8_t *)&file, sizeof file }, "program");
}

static struct mapping mapping_with(uint64_t page)
{
    return (struct mapping){ .start = BIAS + (CODE_ADDRESS & -page),
                             .limit = BIAS + ((CODE_ADDRESS + CODE_SIZE + page - 1) & -page),
                             .file_offset = CODE_OFFSET & -page };
}

TEST(code_is_placed_and_recognised_with_each_size_of_page)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    for (int is_debug_file = 0; is_debug_file < 2; is_debug_file++) {
        struct module *module = module_of(is_debug_file);
        for (uint64_t page = 4 << 10; page <= LARGEST_PAGE; page *= 4) {
            struct mapping mapping = mapping_with(page);
            struct error error;
            assert_int_equal(binary_bias(module, &mapping), BIAS);
            assert_true(binary_fits_mapping(module, profile, &mapping, &error));
            mapping.limit += page;
            assert_false(binary_fits_mapping(module, profile, &mapping, &error));
        }
        module_destroy(module);
    }
}

// Stands in for the C library's, in this whole program.
int getpagesize(void)
{
    return LARGEST_PAGE;
}

// The kernel rounds a smaller one up, and then wraps its records around at that size.
TEST(a_ring_has_at_least_one_page)
{
    AUTO_CLOSE int fd = memfd_create("ring", MFD_CLOEXEC);
    struct perf_ring ring;
    assert_true(perf_ring_map(&ring, fd, 8 << 10));
    assert_int_equal(ring.data - (uint8_t *)ring.header, LARGEST_PAGE);
    assert_int_equal(ring.size, LARGEST_PAGE);
    perf_ring_unmap(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_is_placed_and_recognised_with_each_size_of_page),
        cmocka_unit_test(a_ring_has_at_least_one_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
