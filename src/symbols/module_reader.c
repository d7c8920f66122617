#include "symbols/module_reader.h"

#include "base/text.h"
#include "symbols/dwarf/reader.h"
#include "symbols/dwarf/sections.h"
#include "symbols/elf/compressed.h"
#include "symbols/elf/folded.h"
#include "symbols/elf/go.h"
#include "symbols/module_internal.h"
#include "symbols/pe/names.h"

struct module_reader {
    const struct module *module;
    struct module *opened_object; // then it is `module`
    struct elf_file debug, shared, embedded;
    char *debug_path, *stale_path;
    struct symbol_table symbols;
    struct dwarf_reader *dwarf;
    struct pe_names *pe;           // in place of all those
    struct u64_map linked_targets; // a JIT object's: address → name
    bool has_linked_targets;
    bool linker_may_fold, is_of_glibc;
    struct name_problem problem;
    struct arena arena;
};

static const struct name_problem damaged_dwarf = { PROBLEM_DAMAGE,
                                                   "its debug information is damaged" };

static void open_debug_information(struct module_reader *reader, const struct elf_file *elf,
                                   const char *path, struct search_path search)
{
    if (!elf_has_dwarf(elf))
        return;
    const char *shared_name = debug_file_shared_name(elf);
    if (*shared_name && !debug_file_find_shared(elf, path, search, &reader->shared)) {
        reader->problem = (struct name_problem){ PROBLEM_MISSING_FILE, shared_name };
        return;
    }
    reader->dwarf = dwarf_reader_create(&(struct dwarf_files){
        elf, *shared_name ? &reader->shared : NULL, reader->module->path, path, search, false });
    if (!reader->dwarf)
        reader->problem = damaged_dwarf;
}

static void read_symbols(struct module_reader *reader)
{
    const struct elf_file *elf = &reader->module->elf;
    symbol_table_add(&reader->symbols, elf_section_of_type(elf, SHT_SYMTAB) ? elf : &reader->debug,
                     SHT_SYMTAB);
    if (!reader->symbols.entries.len) {
        symbol_table_add(&reader->symbols, elf, SHT_DYNSYM);
        if (elf_open_embedded(elf, &reader->embedded))
            symbol_table_add(&reader->symbols, &reader->embedded, SHT_SYMTAB);
        else if (elf_section_named(elf, ".gnu_debugdata"))
            reader->problem =
                (struct name_problem){ PROBLEM_DAMAGE, "its .gnu_debugdata is damaged" };
    }
    symbol_table_sort(&reader->symbols);
    reader->linker_may_fold = elf_linker_may_fold(elf);
    reader->is_of_glibc = elf_is_of_glibc(elf);
}

static void open_elf(struct module_reader *reader, struct search_path search, bool names_only)
{
    const struct module *module = reader->module;
    const struct elf_file *elf = &module->elf;
    search.root = module->root;
    bool is_separate = module->kind == MODULE_FILE && !elf_has_dwarf(elf) &&
                       debug_file_find(elf, module->path, search, &reader->debug,
                                       &reader->debug_path, &reader->stale_path);
    if (!is_separate && reader->stale_path)
        reader->problem = (struct name_problem){ PROBLEM_STALE_FILE, reader->stale_path };
    read_symbols(reader);
    if (!names_only)
        open_debug_information(reader, is_separate ? &reader->debug : elf,
                               is_separate ? reader->debug_path : module->path, search);
}

struct module_reader *module_reader_create(const struct module *module, struct search_path search,
                                           bool names_only)
{
    struct module_reader *reader = xcalloc(1, sizeof *reader);
    if (module->kind == MODULE_JIT_OBJECT)
        module = reader->opened_object = jit_object_open(module);
    reader->module = module;
    if (module_was_overwritten(module))
        reader->problem = (struct name_problem){ PROBLEM_GONE, "it was overwritten while in use" };
    else if (module->pe)
        reader->pe = pe_names_create(module, search, names_only);
    else if (module->elf.sections.len)
        open_elf(reader, search, names_only);
    return reader;
}

void module_reader_destroy(struct module_reader *reader)
{
    if (!reader)
        return;
    pe_names_destroy(reader->pe);
    dwarf_reader_destroy(reader->dwarf);
    symbol_table_deinit(&reader->symbols);
    elf_deinit(&reader->debug);
    elf_deinit(&reader->shared);
    elf_deinit(&reader->embedded);
    u64_map_deinit(&reader->linked_targets);
    arena_deinit(&reader->arena);
    free(reader->debug_path);
    free(reader->stale_path);
    module_destroy(reader->opened_object);
    free(reader);
}

bool module_reader_lacks_debug_file(const struct module_reader *reader)
{
    return reader->module->kind == MODULE_FILE && !reader->dwarf && !reader->pe;
}

struct name_problem module_reader_problem(const struct module_reader *reader)
{
    const struct module *module = reader->module;
    bool has_stand_in = module->is_gone && reader->debug.sections.len;
    if (module->problem && !has_stand_in)
        return (struct name_problem){ module->is_gone ? PROBLEM_GONE : PROBLEM_DAMAGE,
                                      module->problem };
    if (reader->pe && pe_names_met_damage(reader->pe))
        return damaged_dwarf;
    if (reader->problem.cause || !reader->dwarf)
        return reader->problem;
    if (dwarf_reader_met_damage(reader->dwarf))
        return damaged_dwarf;
    const char *missing = dwarf_reader_missing_file(reader->dwarf);
    return (struct name_problem){ missing ? PROBLEM_MISSING_SPLIT : PROBLEM_NONE, missing };
}

static bool find_go_symbol(const struct module_reader *reader, uint64_t address,
                           struct symbol *found)
{
    struct go_function function;
    if (!go_table_find(&reader->module->tables.go, address, &function))
        return false;
    *found = (struct symbol){ function.name, function.start, function.limit };
    return true;
}

void module_reader_folded_names(struct module_reader *reader, const struct symbol *symbol,
                                string_vec *names)
{
    if (reader->module->kind == MODULE_FILE && !reader->is_of_glibc)
        folded_names(&reader->symbols, symbol, reader->linker_may_fold, names);
}

bool module_reader_symbol(struct module_reader *reader, uint64_t address, struct symbol *found)
{
    const struct module *module = reader->module;
    if (module->kind == MODULE_JIT_FUNCTION) {
        *found = (struct symbol){ module->function.name, module->start, module->limit };
        return true;
    }
    if (reader->pe)
        return pe_names_symbol(reader->pe, address, found);
    return symbol_table_find(&reader->symbols, address, found) ||
           find_go_symbol(reader, address, found) ||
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

// With lines and no functions, a line of another file is of something inlined that has no name. It
// would make a second function of the same symbol.
static void keep_to_own_file(struct module_reader *reader, uint64_t address,
                             struct source_frame *frame)
{
    struct symbol symbol;
    AUTO_VEC frame_vec at_start = { 0 };
    if (symbol_table_find(&reader->symbols, address, &symbol))
        dwarf_reader_frames(reader->dwarf, symbol.start, &at_start);
    if (at_start.len && !text_equal(vec_last(&at_start).file, frame->file)) {
        frame->file = vec_last(&at_start).file;
        frame->line = 0;
    }
}

void module_reader_frames(struct module_reader *reader, uint64_t address, frame_vec *frames)
{
    if (reader->pe)
        return pe_names_frames(reader->pe, address, frames);
    size_t before = frames->len;
    if (reader->module->kind == MODULE_JIT_FUNCTION) {
        described_frames(&reader->module->function, address, frames);
        return;
    }
    if (reader->dwarf)
        dwarf_reader_frames(reader->dwarf, address, frames);
    if (frames->len == before)
        go_frames(&reader->module->tables.go, address, frames);
    else if (frames->len == before + 1 && !*vec_last(frames).name &&
             !*vec_last(frames).linkage_name && dwarf_reader_missing_file(reader->dwarf))
        keep_to_own_file(reader, address, &vec_last(frames));
}

void module_reader_rows(struct module_reader *reader, uint64_t start, uint64_t limit, row_vec *rows)
{
    if (reader->pe)
        pe_names_rows(reader->pe, start, limit, rows);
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
