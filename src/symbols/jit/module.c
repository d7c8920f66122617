// Makes modules of what JITs publish: object files, and functions that have only a description.
#include "arch/relocation.h"
#include "base/text.h"
#include "symbols/module_internal.h"

#include <inttypes.h>

enum {
    MAX_CODE_BYTES = 64 << 20
};

void jit_object_code_sections(const struct elf_file *elf, section_vec *sections)
{
    uint64_t total = 0;
    vec_for_each (section, &elf->sections) {
        if (!(section->sh_flags & SHF_EXECINSTR) || !section->sh_addr || !section->sh_size ||
            section->sh_size > MAX_CODE_BYTES - total ||
            section->sh_addr > UINT64_MAX - MAX_CODE_BYTES)
            continue;
        total += section->sh_size;
        // Some JITs leave the bytes out, so `data` may be NULL.
        struct bytes bytes = { elf_section_bytes(elf, section).data, section->sh_size };
        vec_push(sections, (struct section){ bytes, section->sh_addr });
    }
}

static void apply_relocation(uint8_t *target, const Elf64_Shdr *section, const Elf64_Rela *entry,
                             uint64_t symbol_value)
{
    uint64_t value = symbol_value + (uint64_t)entry->r_addend;
    struct data_relocation relocation = relocation_in_data(ELF64_R_TYPE(entry->r_info));
    if (relocation.is_relative)
        value -= section->sh_addr + entry->r_offset;
    size_t width = relocation.width;
    if (section->sh_size >= width && entry->r_offset <= section->sh_size - width)
        memcpy(target + entry->r_offset, &value, width);
}

static void relocate_section(struct elf_file *elf, const Elf64_Shdr *relocations)
{
    const Elf64_Shdr *section = elf_section_at(elf, relocations->sh_info);
    if (!elf_section_bytes(elf, section).size)
        return;
    const char *name = elf_section_name(elf, section);
    if (!text_starts_with(name, ".debug_") && !text_equal(name, ".eh_frame"))
        return;
    struct elf_symbols symbols = elf_symbols_of(elf, elf_section_at(elf, relocations->sh_link));
    struct bytes entries = elf_section_bytes(elf, relocations);
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= entries.size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela entry;
        memcpy(&entry, entries.data + at, sizeof entry);
        Elf64_Sym symbol = elf_symbol(&symbols, ELF64_R_SYM(entry.r_info));
        const Elf64_Shdr *home = elf_section_at(elf, symbol.st_shndx);
        // References between debug sections are offsets, even if the JIT gave those an address.
        uint64_t base = home && (home->sh_flags & SHF_ALLOC) ? home->sh_addr : 0;
        apply_relocation(elf->file.data + section->sh_offset, section, &entry,
                         base + symbol.st_value);
    }
}

static void relocate(struct module *module)
{
    struct elf_file *elf = &module->elf;
    if (elf->header.e_type != ET_REL)
        return;
    vec_for_each (section, &elf->sections)
        // Any address will do for the table, so long as 32-bit offsets reach the code from it.
        if (text_equal(elf_section_name(elf, section), ".eh_frame"))
            section->sh_addr = module->start;
    vec_for_each (section, &elf->sections)
        if (section->sh_type == SHT_RELA)
            relocate_section(elf, section);
}

// An object's own code still has holes where the JIT's linker put addresses.
static void copy_object_code(struct module *module, struct process_memory memory)
{
    AUTO_VEC section_vec sections = { 0 };
    jit_object_code_sections(&module->elf, &sections);
    size_t total = 0;
    vec_for_each (section, &sections)
        total += section->bytes.size;
    vec_resize(&module->storage, total);
    uint8_t *at = module->storage.items;
    vec_for_each (section, &sections) {
        size_t size = section->bytes.size;
        if (memory_read(memory, section->address, at, size) != size && section->bytes.data)
            memcpy(at, section->bytes.data, size);
        module_add_code(module, section->address, (struct bytes){ at, size });
        at += size;
    }
}

// Reads the headers of `module->elf.file`.
static void parse_object(struct module *module)
{
    const char *problem = elf_parse(&module->elf);
    module->problem = problem ? xstrdup(problem) : NULL;
}

static void copy_unwind_tables(struct module *module)
{
    const struct elf_file *elf = &module->elf;
    const Elf64_Shdr *section = elf_section_named(elf, ".eh_frame");
    struct bytes eh = elf_section_bytes(elf, section);
    struct bytes debug = elf_section_bytes(elf, elf_section_named(elf, ".debug_frame"));
    buffer *copy = &module->copied_frames;
    vec_reserve(copy, eh.size + debug.size);
    buffer_add(copy, eh.data, eh.size);
    buffer_add(copy, debug.data, debug.size);
    module->tables.eh_frame =
        (struct section){ { copy->items, eh.size }, section ? section->sh_addr : 0 };
    module->tables.debug_frame.bytes = (struct bytes){ copy->items + eh.size, debug.size };
}

struct module *module_from_jit_object(struct bytes image, struct process_memory memory,
                                      const char *publisher)
{
    struct module *module = module_create(MODULE_JIT_OBJECT, JIT_MODULE_PATH);
    module->publisher = publisher;
    module->build_id = xasprintf("%016" PRIx64, hash_bytes(image.data, image.size));
    mapped_file_init_copy(&module->elf.file, image);
    parse_object(module);
    copy_object_code(module, memory);
    relocate(module);
    copy_unwind_tables(module);
    Elf64_Ehdr header = module->elf.header;
    elf_deinit(&module->elf);
    module->elf.header = header;
    module_set_image(module, image);
    return module;
}

void module_set_image(struct module *module, struct bytes image)
{
    pthread_mutex_lock(&module->lock);
    vec_free(&module->image);
    if (image.size)
        buffer_add(&module->image, image.data, image.size);
    pthread_mutex_unlock(&module->lock);
}

bool module_lacks_image(const struct module *module)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&module->lock;
    pthread_mutex_lock(lock);
    bool lacks = module->kind == MODULE_JIT_OBJECT && !module->image.len;
    pthread_mutex_unlock(lock);
    return lacks;
}

struct module *jit_object_open(const struct module *object)
{
    struct module *module = module_create(MODULE_JIT_OBJECT, object->path);
    module->start = object->start;
    module->limit = object->limit;
    module->tables = object->tables;
    pthread_mutex_t *lock = (pthread_mutex_t *)&object->lock;
    pthread_mutex_lock(lock);
    mapped_file_init_copy(&module->elf.file, buffer_bytes(&object->image));
    pthread_mutex_unlock(lock);
    if (module->elf.file.size)
        parse_object(module);
    else
        module->problem = xstrdup(object->problem ?: JIT_OBJECT_GONE);
    relocate(module);
    return module;
}

void jit_object_linked_targets(const struct module *module, struct u64_map *targets)
{
    const struct elf_file *elf = &module->elf;
    vec_for_each (relocations, &elf->sections) {
        const Elf64_Shdr *code = elf_section_at(elf, relocations->sh_info);
        if (relocations->sh_type != SHT_RELA || !code || !(code->sh_flags & SHF_EXECINSTR))
            continue;
        struct elf_symbols symbols = elf_symbols_of(elf, elf_section_at(elf, relocations->sh_link));
        struct bytes entries = elf_section_bytes(elf, relocations);
        for (size_t at = 0; at + sizeof(Elf64_Rela) <= entries.size; at += sizeof(Elf64_Rela)) {
            Elf64_Rela entry;
            memcpy(&entry, entries.data + at, sizeof entry);
            uint64_t place = code->sh_addr + entry.r_offset;
            uint64_t address = relocation_linked_address(ELF64_R_TYPE(entry.r_info),
                                                         module_code_at(module, place), place);
            const char *name =
                elf_string(symbols.names, elf_symbol(&symbols, ELF64_R_SYM(entry.r_info)).st_name);
            if (address && address != UINT64_MAX && *name && *name != '.')
                *u64_map_slot(targets, address) = (uintptr_t)name;
        }
    }
}

// `storage` was reserved in full, so it does not move.
static void *store(buffer *storage, const void *data, size_t size)
{
    uint8_t *copy = storage->items + storage->len;
    buffer_add(storage, data, size);
    return copy;
}

static const char *store_text(buffer *storage, const char *text)
{
    return text ? store(storage, text, strlen(text) + 1) : NULL;
}

static size_t text_size(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static size_t stored_size(const struct jit_function *function)
{
    size_t size = function->frame_count * sizeof *function->frames +
                  function->line_count * sizeof *function->lines + function->code.size +
                  text_size(function->name) + text_size(function->file);
    for (size_t i = 0; i < function->frame_count; i++) {
        const struct jit_frame *frame = &function->frames[i];
        bool repeats_file = i && frame->file == frame[-1].file;
        size += text_size(frame->name) + (repeats_file ? 0 : text_size(frame->file));
    }
    return size;
}

struct module *module_from_jit_function(const struct jit_function *function)
{
    struct module *module = module_create(MODULE_JIT_FUNCTION, JIT_MODULE_PATH);
    buffer *storage = &module->storage;
    struct jit_function *copy = &module->function;
    storage->cap = stored_size(function);
    storage->items = xmalloc(storage->cap);

    *copy = *function;
    module->publisher = function->publisher ? function->publisher : "";
    struct jit_frame *frames =
        store(storage, function->frames, function->frame_count * sizeof *frames);
    copy->frames = frames;
    copy->lines = store(storage, function->lines, function->line_count * sizeof *function->lines);
    copy->code.data = store(storage, function->code.data, function->code.size);
    copy->name = function->name ? store_text(storage, function->name) : "";
    copy->file = function->file ? store_text(storage, function->file) : "";
    for (size_t i = 0; i < function->frame_count; i++) {
        bool repeats_file = i && function->frames[i].file == function->frames[i - 1].file;
        frames[i].name = store_text(storage, frames[i].name);
        frames[i].file = repeats_file ? frames[i - 1].file : store_text(storage, frames[i].file);
    }

    if (copy->code.size)
        module_add_code(module, copy->start, copy->code);
    module->start = copy->start;
    module->limit = copy->start + copy->size;
    uint64_t hash = hash_mix(hash_bytes(copy->name, strlen(copy->name)), copy->start);
    hash = hash_mix(hash, hash_bytes(copy->code.data, copy->code.size));
    module->build_id = xasprintf("%016" PRIx64, hash_mix(hash, copy->size));
    return module;
}

void module_read_jit_code(struct module *module, struct process_memory memory)
{
    size_t size = module->function.size;
    if (module->code.len || !size || size > MAX_CODE_BYTES)
        return;
    // Not zeroed, since a false size would then cost that much memory.
    vec_reserve(&module->late_code, size);
    module->late_code.len = memory_read(memory, module->start, module->late_code.items, size);
    if (module->late_code.len == size)
        module_add_code(module, module->start, buffer_bytes(&module->late_code));
    else
        vec_free(&module->late_code);
}
