#include "symbols/code_capture.h"

#include "arch/arch.h"
#include "arch/decoder.h"
#include "symbols/module_internal.h"

bool code_find(struct locator *locator, const struct module *module, uint64_t address,
               struct captured_code *code)
{
    struct symbol symbol;
    *code = (struct captured_code){ 0 };
    if (!module_reader_symbol(locator_reader(locator, module), address, &symbol))
        return false;
    code->address = symbol.start;
    code->bytes = module_code_at(module, symbol.start);
    code->bytes.size = MIN(code->bytes.size, symbol.limit - symbol.start);
    return address - symbol.start < code->bytes.size;
}

static void add_targets(struct locator *locator, const struct module *module,
                        struct captured_code *code)
{
    struct module_reader *reader = locator_reader(locator, module);
    // JIT code may come without an ELF header, but then it ran on this machine.
    const struct decoder *decoder =
        decoder_of_elf_machine(module->elf.header.e_machine ?: ARCH_ELF_MACHINE);
    struct u64_map seen = { 0 };
    for (size_t at = 0; decoder && at < code->bytes.size;) {
        struct bytes rest = { code->bytes.data + at, code->bytes.size - at };
        struct decoded decoded = decoder->decode(rest, code->address + at, NULL);
        at += decoded.size;
        uint64_t target = decoded.target;
        if (!target || target == UINT64_MAX || target - code->address < code->bytes.size ||
            (*u64_map_slot(&seen, target))++)
            continue;
        const char *symbol = module_reader_target(reader, target);
        if (*symbol)
            vec_push(&code->targets,
                     (struct code_target){ target, locator_symbol_name(locator, module, symbol) });
    }
    u64_map_deinit(&seen);
}

void code_describe(struct locator *locator, const struct module *module, struct captured_code *code)
{
    AUTO_VEC row_vec rows = { 0 };
    module_reader_rows(locator_reader(locator, module), code->address,
                       code->address + code->bytes.size, &rows);
    vec_for_each (row, &rows)
        vec_push(&code->lines, (struct code_line){ (uint32_t)(row->address - code->address),
                                                   locator_file(locator, module, row), row->line });
    add_targets(locator, module, code);
}

struct code code_view(const struct captured_code *code)
{
    return (struct code){ .address = code->address,
                          .bytes = code->bytes,
                          .lines = code->lines.items,
                          .line_count = code->lines.len,
                          .targets = code->targets.items,
                          .target_count = code->targets.len };
}

void captured_code_deinit(struct captured_code *code)
{
    vec_free(&code->lines);
    vec_free(&code->targets);
}

struct mapping module_mapping(const struct module *module, struct profile *profile)
{
    struct mapping mapping = {
        .start = module->start,
        .limit = module->limit ? module->limit : UINT64_MAX,
        .file_offset = module->file_offset,
        .flags =
            MAPPING_HAS_FUNCTIONS | MAPPING_HAS_FILENAMES | MAPPING_HAS_LINES | MAPPING_HAS_INLINES,
    };
    mapping.file = profile_string(profile, module->path);
    mapping.build_id = profile_string(profile, module_build_id(module));
    return mapping;
}
