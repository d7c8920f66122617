#include "symbols/module_reader.h"

#include "symbols/dwarf/reader.h"
#include "symbols/module_internal.h"

struct module_reader {
    const struct module *module;
    struct elf_file debug, shared;
    struct symbol_table symbols;
    struct dwarf_reader *dwarf;
    struct u64_map linked_targets; // a JIT object's: address → name
    bool has_linked_targets;
    char *problem;
    struct arena arena;
};

static void open_debug_information(struct module_reader *reader, const struct elf_file *elf,
                                   const char *path, struct search_path search)
{
    if (!elf_has_dwarf(elf))
        return;
    bool has_shared = debug_file_find_shared(elf, path, search, &reader->shared);
    if (!has_shared && elf_section_named(elf, ".gnu_debugaltlink")) {
        reader->problem = xstrdup("the shared debug file that dwz made for it is missing");
        return;
    }
    reader->dwarf = dwarf_reader_create(elf, has_shared ? &reader->shared : NULL);
    if (!reader->dwarf)
        reader->problem = xstrdup("its debug information is damaged, or compressed with zstd");
}

static void open_elf(struct module_reader *reader, struct search_path search, bool names_only)
{
    const struct module *module = reader->module;
    const struct elf_file *elf = &module->elf;
    search.root = module->root;
    AUTO_FREE char *debug_path = NULL;
    AUTO_FREE char *mismatch = NULL;
    bool is_separate =
        module->kind == MODULE_FILE && !elf_has_dwarf(elf) &&
        debug_file_find(elf, module->path, search, &reader->debug, &debug_path, &mismatch);
    if (!is_separate && mismatch)
        reader->problem = xasprintf("its debug file %s is from another build", mismatch);

    const struct elf_file *full = elf_section_of_type(elf, SHT_SYMTAB) ? elf : &reader->debug;
    symbol_table_add(&reader->symbols, full, SHT_SYMTAB);
    if (!reader->symbols.entries.len)
        symbol_table_add(&reader->symbols, elf, SHT_DYNSYM);
    symbol_table_sort(&reader->symbols);
    if (!names_only)
        open_debug_information(reader, is_separate ? &reader->debug : elf,
                               is_separate ? debug_path : module->path, search);
}

struct module_reader *module_reader_create(const struct module *module, struct search_path search,
                                           bool names_only)
{
    struct module_reader *reader = xcalloc(1, sizeof *reader);
    reader->module = module;
    if (module_was_overwritten(module))
        reader->problem = xstrdup("it was overwritten while in use");
    else if (module->elf.sections.len)
        open_elf(reader, search, names_only);
    return reader;
}

void module_reader_destroy(struct module_reader *reader)
{
    if (!reader)
        return;
    dwarf_reader_destroy(reader->dwarf);
    symbol_table_deinit(&reader->symbols);
    elf_deinit(&reader->debug);
    elf_deinit(&reader->shared);
    u64_map_deinit(&reader->linked_targets);
    arena_deinit(&reader->arena);
    free(reader->problem);
    free(reader);
}

const char *module_reader_problem(const struct module_reader *reader)
{
    if (reader->module->problem)
        return reader->module->problem;
    if (!reader->problem && reader->dwarf && dwarf_reader_met_damage(reader->dwarf))
        return "its debug information is damaged";
    return reader->problem;
}

bool module_reader_symbol(struct module_reader *reader, uint64_t address, struct symbol *found)
{
    const struct module *module = reader->module;
    if (module->kind == MODULE_JIT_FUNCTION) {
        *found = (struct symbol){ module->function.name, module->start, module->limit };
        return true;
    }
    return symbol_table_find(&reader->symbols, address, found) ||
           plt_find_stub(&module->elf, &reader->symbols, address, &reader->arena, found) ||
           unwind_entry_extent(&module->tables, address, found);
}

static struct source_frame described_frame(const struct jit_function *function,
                                           const struct jit_frame *frame)
{
    return (struct source_frame){
        .name = frame->name ? frame->name : function->name,
        .linkage_name = "",
        .file = frame->file ? frame->file : function->file,
        .line = known_line(frame->line),
        .start_line = frame->name || frame->start_line ? frame->start_line : function->start_line,
        .language = function->language,
    };
}

static bool has_frames(const struct jit_function *function, const struct jit_line *line)
{
    return line->frame_count &&
           (uint64_t)line->first_frame + line->frame_count <= function->frame_count;
}

static void described_frames(const struct jit_function *function, uint64_t address,
                             frame_vec *frames)
{
    const struct jit_line *line = NULL;
    for (size_t i = 0; i < function->line_count; i++)
        if (function->lines[i].offset <= address - function->start)
            line = &function->lines[i];
    if (!line || !has_frames(function, line)) {
        vec_push(frames, described_frame(function, &(struct jit_frame){ 0 }));
        return;
    }
    for (size_t i = 0; i < line->frame_count; i++)
        vec_push(frames, described_frame(function, &function->frames[line->first_frame + i]));
}

void module_reader_frames(struct module_reader *reader, uint64_t address, frame_vec *frames)
{
    if (reader->module->kind == MODULE_JIT_FUNCTION)
        described_frames(&reader->module->function, address, frames);
    else if (reader->dwarf)
        dwarf_reader_frames(reader->dwarf, address, frames);
}

void module_reader_rows(struct module_reader *reader, uint64_t start, uint64_t limit, row_vec *rows)
{
    if (reader->dwarf)
        dwarf_reader_rows(reader->dwarf, start, limit, rows);
    const struct jit_function *function = &reader->module->function;
    for (size_t i = 0; i < function->line_count; i++) {
        const struct jit_line *line = &function->lines[i];
        if (!has_frames(function, line) || line->offset >= function->size)
            continue;
        struct source_frame frame = described_frame(function, &function->frames[line->first_frame]);
        vec_push(rows, (struct line_row){ function->start + line->offset, frame.file, frame.line,
                                          frame.language });
    }
}

const char *module_reader_target(struct module_reader *reader, uint64_t address)
{
    const struct module *module = reader->module;
    struct symbol symbol;
    if (module->kind == MODULE_JIT_FUNCTION)
        return "";
    if (module_reader_symbol(reader, address, &symbol))
        return symbol.name;
    if (module->kind == MODULE_FILE)
        return got_slot_name(&module->elf, &reader->symbols, address);
    if (!reader->has_linked_targets)
        jit_object_linked_targets(module, &reader->linked_targets);
    reader->has_linked_targets = true;
    const char *name = u64_map_pointer(&reader->linked_targets, address);
    return name ? name : "";
}
