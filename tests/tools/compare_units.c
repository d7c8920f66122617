// compare_units FILE COUNT: looks up that many addresses of the file's code with and without
// symbols/dwarf/lone_units.h. It prints whether the file has lone units, how many addresses had
// frames, and at how many the two ways differed.
#include "base/hash.h"
#include "base/text.h"
#include "symbols/dwarf/lone_units.h"
#include "symbols/dwarf/reader.h"
#include "symbols/module_internal.h"

#include <stdio.h>

static bool describe(struct dwarf_reader *reader, uint64_t address, buffer *out)
{
    AUTO_VEC frame_vec frames = { 0 };
    AUTO_VEC row_vec rows = { 0 };
    dwarf_reader_frames(reader, address, &frames);
    dwarf_reader_rows(reader, address, address + 64, &rows);
    vec_for_each (frame, &frames)
        buffer_printf(out, "%s %s %s %u %u %u %d\n", frame->name, frame->linkage_name, frame->file,
                      frame->line, frame->start_line, frame->language, frame->lacks_line);
    vec_for_each (row, &rows)
        buffer_printf(out, "%s %u %u\n", row->file, row->line, (unsigned)row->address);
    buffer_printf(out, "%d", dwarf_reader_met_damage(reader));
    return frames.len;
}

static bool has_lone_units(const struct elf_file *elf)
{
    CLEANUP(debug_sections_deinit) struct debug_sections sections;
    CLEANUP(lone_units_deinit) struct lone_units units;
    debug_sections_read(&sections, elf, false);
    return lone_units_init(&units, sections.of);
}

int main(int argc, char **argv)
{
    struct module *module = argc == 3 ? module_open_path(argv[1]) : NULL;
    if (!module || !module->code.len)
        return 2;
    struct dwarf_files files = { &module->elf, .binary_path = argv[1], .debug_path = argv[1] };
    struct dwarf_reader *fast = dwarf_reader_create(&files);
    files.reads_every_unit = true;
    struct dwarf_reader *plain = dwarf_reader_create(&files);
    if (!fast || !plain)
        return 2;
    size_t described = 0, differing = 0;
    for (uint64_t left = strtoull(argv[2], NULL, 10); left; left--) {
        uint64_t address =
            module->code.items[0].address + hash_u64(left) % module->code.items[0].bytes.size;
        AUTO_VEC buffer ours = { 0 }, expected = { 0 };
        describe(fast, address, &ours);
        described += describe(plain, address, &expected);
        differing += !text_equal(buffer_text(&ours), buffer_text(&expected));
    }
    printf("%d %zu %zu\n", has_lone_units(&module->elf), described, differing);
    dwarf_reader_destroy(fast);
    dwarf_reader_destroy(plain);
    module_destroy(module);
    return 0;
}
