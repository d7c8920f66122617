#include "base/cursor.h"
#include "base/text.h"
#include "os/file.h"
#include "symbols/elf/compressed.h"
#include "symbols/elf/go.h"
#include "symbols/module_internal.h"
#include "symbols/pe/pe_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>

enum {
    POINTER_PCREL_SDATA4 = 0x1b,
};

struct module *module_create(enum module_kind kind, const char *path)
{
    static atomic_uint last_serial;
    struct module *module = xcalloc(1, sizeof *module);
    module->kind = kind;
    module->serial = ++last_serial;
    module->path = xstrdup(path);
    module->publisher = "";
    pthread_mutex_init(&module->lock, NULL);
    return module;
}

void module_add_code(struct module *module, uint64_t address, struct bytes bytes)
{
    module->start = module->limit ? MIN(module->start, address) : address;
    module->limit = MAX(module->limit, address + bytes.size);
    vec_push(&module->code, (struct section){ bytes, address });
    module->tables.code = module->code.items;
    module->tables.code_count = module->code.len;
}

static struct section named_section(const struct elf_file *elf, const char *name)
{
    const Elf64_Shdr *section = elf_section_named(elf, name);
    return (struct section){ elf_section_bytes(elf, section), section ? section->sh_addr : 0 };
}

// For a file without section headers, the loader's view gives both tables.
static void find_eh_frame_by_segment(struct module *module)
{
    struct unwind_tables *tables = &module->tables;
    vec_for_each (segment, &module->elf.segments) {
        if (segment->p_type != PT_GNU_EH_FRAME)
            continue;
        struct bytes header = elf_bytes(&module->elf, segment->p_offset, segment->p_filesz);
        tables->eh_frame_hdr = (struct section){ header, segment->p_vaddr };
        struct cursor in = cursor_over(header);
        uint32_t encodings = cursor_u32(&in);
        uint64_t address = segment->p_vaddr + 4 + (uint64_t)(int32_t)cursor_u32(&in);
        if (!in.bad && (encodings >> 8 & 0xff) == POINTER_PCREL_SDATA4)
            tables->eh_frame = (struct section){ elf_bytes_at(&module->elf, address), address };
    }
}

static void find_unwind_tables(struct module *module)
{
    const struct elf_file *elf = &module->elf;
    struct unwind_tables *tables = &module->tables;
    tables->eh_frame = named_section(elf, ".eh_frame");
    tables->eh_frame_hdr = named_section(elf, ".eh_frame_hdr");
    if (!tables->eh_frame.bytes.size)
        find_eh_frame_by_segment(module);

    vec_for_each (segment, &elf->segments)
        if (segment->p_type == PT_LOAD)
            vec_push(&module->loaded, (struct loaded_range){ segment->p_vaddr, segment->p_filesz });
    tables->loaded = module->loaded.items;
    tables->loaded_count = module->loaded.len;

    const Elf64_Shdr *frames = elf_section_named(elf, ".debug_frame");
    tables->debug_frame.bytes = elf_section_content(
        elf, frames ?: elf_section_named(elf, ".zdebug_frame"), &module->copied_frames);
    go_find_table(elf, &tables->go);
}

// Serves in place of a build id. It reads all of a small file's code and a spread of a large one's,
// whose layout nearly any change would move as well.
static char *content_id(const struct module *module)
{
    enum {
        WHOLE_LIMIT = 1 << 20,
        PROBES = 32,
        PROBE_BYTES = 512
    };
    uint64_t hash = 0;
    vec_for_each (code, &module->code) {
        struct bytes bytes = code->bytes;
        hash = hash_mix(hash_mix(hash, code->address), bytes.size);
        if (bytes.size <= WHOLE_LIMIT)
            hash = hash_mix(hash, hash_bytes(bytes.data, bytes.size));
        else
            for (size_t i = 0; i < PROBES; i++)
                hash =
                    hash_mix(hash, hash_bytes(bytes.data + bytes.size / PROBES * i, PROBE_BYTES));
    }
    return xasprintf("content-%016" PRIx64, hash);
}

// A separate debug file keeps the headers of the code, without its bytes.
static bool is_debug_file(const struct elf_file *elf)
{
    vec_for_each (section, &elf->sections)
        if (section->sh_type == SHT_NOBITS && text_equal(elf_section_name(elf, section), ".text"))
            return true;
    return false;
}

static const char *read_elf(struct module *module)
{
    const struct elf_file *elf = &module->elf;
    const char *problem = elf_parse(&module->elf);
    bool lacks_code = is_debug_file(elf);
    vec_for_each (segment, &elf->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        struct bytes bytes = elf_bytes(elf, segment->p_offset, segment->p_filesz);
        if (!module->code.len)
            module->file_offset = segment->p_offset;
        if (lacks_code) {
            module->start = module->limit ? module->start : segment->p_vaddr;
            module->limit = segment->p_vaddr + segment->p_memsz;
        } else if (bytes.size && segment->p_vaddr < UINT64_MAX - bytes.size)
            module_add_code(module, segment->p_vaddr, bytes);
        else if (segment->p_filesz)
            problem = "it is cut off";
    }
    if (!lacks_code)
        find_unwind_tables(module);
    module->build_id = elf_build_id(elf);
    return problem;
}

static void read_file(struct module *module)
{
    bool is_pe = pe_is_recognised((struct bytes){ module->elf.file.data, module->elf.file.size });
    const char *problem = is_pe ? module_read_pe(module) : read_elf(module);
    if (!module->build_id && module->code.len)
        module->build_id = content_id(module);
    module->problem = problem ? xstrdup(problem) : NULL;
}

struct module *module_open_file(int fd, const char *path)
{
    struct module *module = module_create(MODULE_FILE, path);
    if (mapped_file_init(&module->elf.file, fd))
        read_file(module);
    else
        module->problem = xasprintf("it cannot be read (%s)", strerror(errno));
    return module;
}

struct module *module_open_path(const char *path)
{
    AUTO_CLOSE int fd = open_regular_file(path);
    return fd < 0 ? NULL : module_open_file(fd, path);
}

struct module *module_open_image(struct bytes image, const char *name)
{
    struct module *module = module_create(MODULE_FILE, name);
    mapped_file_init_copy(&module->elf.file, image);
    read_file(module);
    return module;
}

struct module *module_unreadable(const char *path, const char *problem)
{
    struct module *module = module_create(MODULE_FILE, path);
    module->problem = problem ? xstrdup(problem) : NULL;
    module->is_gone = true;
    return module;
}

void module_set_root(struct module *module, const char *root)
{
    free(module->root);
    module->root = xstrdup(root);
}

void module_set_publisher(struct module *module, const char *path)
{
    if (!*module->publisher)
        module->publisher = path;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    if (module->pe)
        pe_deinit(module->pe);
    free(module->pe);
    elf_deinit(&module->elf);
    vec_free(&module->code);
    vec_free(&module->loaded);
    vec_free(&module->copied_frames);
    vec_free(&module->storage);
    vec_free(&module->late_code);
    vec_free(&module->image);
    u64_map_deinit(&module->settled);
    uint64_t start, text;
    for (size_t at = 0; u64_map_next(&module->arguments, &at, &start, &text);)
        free((char *)(uintptr_t)text);
    u64_map_deinit(&module->arguments);
    pthread_mutex_destroy(&module->lock);
    free(module->path);
    free(module->root);
    free(module->problem);
    free(module->build_id);
    free(module);
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const char *module_problem(const struct module *module)
{
    return module->problem;
}

bool module_is_jit(const struct module *module)
{
    return module->kind != MODULE_FILE;
}

uint32_t module_serial(const struct module *module)
{
    return module->serial;
}

const char *module_build_id(const struct module *module)
{
    return module->build_id ? module->build_id : "";
}

bool module_is_program(const struct module *module)
{
    if (module->pe)
        return !module->pe->is_library;
    vec_for_each (segment, &module->elf.segments)
        if (segment->p_type == PT_INTERP)
            return true;
    return module->elf.header.e_type == ET_EXEC;
}

bool module_was_overwritten(const struct module *module)
{
    if (!module->elf.file.guard)
        return false;
    if (module->pe)
        return mapped_file_changed(&module->elf.file, module->path);
    AUTO_FREE char *id = elf_build_id(&module->elf);
    if (!id && module->code.len)
        id = content_id(module);
    return strcmp(id ? id : "", module_build_id(module)) != 0 ||
           mapped_file_changed(&module->elf.file, module->path);
}

// A mapping begins in its segment, or at the start of a page, whose size is that machine's.
static bool may_map(const Elf64_Phdr *segment, uint64_t file_offset)
{
    for (uint64_t page = segment_largest_page(segment); page > ELF_SMALLEST_PAGE; page /= 4)
        if (file_offset == (segment->p_offset & -page))
            return true;
    return file_offset >= (segment->p_offset & -(uint64_t)ELF_SMALLEST_PAGE) &&
           file_offset < segment->p_offset + segment->p_memsz;
}

uint64_t module_load_bias(const struct module *module, uint64_t start, uint64_t file_offset)
{
    if (module_is_jit(module))
        return 0;
    // Segments may share a page of the file, so an executable one wins.
    const Elf64_Phdr *best = NULL;
    // A debug file may have lost the segments' offsets, so the mapping is taken to be all the code.
    bool is_all_code = !module->code.len && module->limit && file_offset;
    vec_for_each (segment, &module->elf.segments)
        if (segment->p_type == PT_LOAD && (is_all_code || may_map(segment, file_offset)) &&
            (!best || ((segment->p_flags & PF_X) && !(best->p_flags & PF_X))))
            best = segment;
    if (is_all_code) {
        // An address and its offset lie alike in a page of any size that the file allows.
        uint64_t page = best ? segment_largest_page(best) : ELF_SMALLEST_PAGE;
        uint64_t first =
            module->start -
            (module->start - file_offset / ELF_SMALLEST_PAGE * ELF_SMALLEST_PAGE) % page;
        return start - start % ELF_SMALLEST_PAGE - first;
    }
    return start - file_offset - (best ? best->p_vaddr - best->p_offset : 0);
}

const struct unwind_tables *module_unwind_tables(const struct module *module)
{
    return &module->tables;
}

uint64_t module_entry_point(const struct module *module)
{
    return module->elf.header.e_entry;
}

bool module_find_symbol(const struct module *module, const char *name, bool also_local,
                        uint64_t *address)
{
    if (module->pe)
        return pe_find_symbol(module->pe, name, also_local, address);
    Elf64_Sym symbol;
    if (!elf_find_symbol(&module->elf, SHT_DYNSYM, name, &symbol) &&
        !(also_local && elf_find_symbol(&module->elf, SHT_SYMTAB, name, &symbol)))
        return false;
    *address = symbol.st_value;
    return true;
}

void module_list_functions(const struct module *module,
                           void (*visit)(void *context, const char *name, uint64_t address),
                           void *context)
{
    if (module->pe)
        vec_for_each (symbol, &module->pe->symbols)
            if (symbol->is_code && !symbol->is_exported)
                visit(context, symbol->name, symbol->address);
    const struct elf_file *elf = &module->elf;
    struct elf_symbols symbols = elf_symbols_of(elf, elf_section_of_type(elf, SHT_SYMTAB));
    for (size_t i = 1; i < symbols.count; i++) {
        Elf64_Sym symbol = elf_symbol(&symbols, i);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
            visit(context, elf_string(symbols.names, symbol.st_name), symbol.st_value);
    }
}

struct bytes module_code_at(const struct module *module, uint64_t address)
{
    return code_at(tables_code(&module->tables), address);
}

bool module_is_pending(const struct module *module)
{
    return module->kind == MODULE_JIT_PENDING;
}

void module_settle(struct module *pending, uint64_t address, struct module *actual)
{
    pthread_mutex_lock(&pending->lock);
    *u64_map_slot(&pending->settled, address) = (uintptr_t)actual;
    pthread_mutex_unlock(&pending->lock);
}

struct module *module_settled(struct module *pending, uint64_t address)
{
    // The recorder may have asked for a return address, and be naming the byte before it.
    pthread_mutex_lock(&pending->lock);
    struct module *actual = u64_map_pointer(&pending->settled, address);
    if (!actual)
        actual = u64_map_pointer(&pending->settled, address + 1);
    pthread_mutex_unlock(&pending->lock);
    return actual;
}

void module_set_arguments(struct module *module, uint64_t start, const char *text)
{
    pthread_mutex_lock(&module->lock);
    uint64_t *slot = u64_map_slot(&module->arguments, start & INT64_MAX);
    if (!*slot)
        *slot = (uintptr_t)xstrdup(text);
    pthread_mutex_unlock(&module->lock);
}

const char *module_arguments(const struct module *module, uint64_t start)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&module->lock;
    pthread_mutex_lock(lock);
    const char *text = u64_map_pointer(&module->arguments, start & INT64_MAX);
    pthread_mutex_unlock(lock);
    return text;
}
