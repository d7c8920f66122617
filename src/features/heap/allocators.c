#include "features/heap/allocators.h"

#include "base/strtab.h"
#include "base/text.h"
#include "runtimes/collector.h"
#include "symbols/elf/elf_file.h"

enum {
    NONE = HEAP_NO_ARGUMENT,
    LARGEST_SEARCHED = 64 << 20
};

struct known_function {
    const char *name;
    uint8_t handler;
    struct heap_signature signature;
};

// clang-format off
#define TAKES(name, size) { name, HANDLE_ALLOCATE, { size, NONE, NONE, RESULT_POINTER } }
#define TAKES_MANY(name, size) { name, HANDLE_ALLOCATE, { size, size + 1, NONE, RESULT_POINTER } }
#define RESIZES(name, block) { name, HANDLE_ALLOCATE, { block + 1, NONE, block, RESULT_POINTER } }
#define RESIZES_MANY(name, block) \
    { name, HANDLE_ALLOCATE, { block + 1, block + 2, block, RESULT_POINTER } }
#define FREES(name) { name, HANDLE_FREE, { 0 } }

// Each may have a prefix.
static const struct known_function common_functions[] = {
    TAKES("malloc", 0), TAKES_MANY("calloc", 0), RESIZES("realloc", 0),
    RESIZES_MANY("reallocarray", 0), TAKES("memalign", 1), TAKES("aligned_alloc", 1),
    TAKES("valloc", 0), TAKES("pvalloc", 0),
    { "posix_memalign", HANDLE_ALLOCATE, { 2, NONE, NONE, RESULT_STATUS } },
    FREES("free"), FREES("cfree"), FREES("free_sized"), FREES("free_aligned_sized"),
    { 0 }
};

static const struct known_function jemalloc_functions[] = {
    TAKES("mallocx", 0), RESIZES("rallocx", 0), FREES("dallocx"), FREES("sdallocx"),
    { "xallocx", HANDLE_ALLOCATE, { 1, NONE, 0, RESULT_SIZE } },
    { 0 }
};

// Under mi_, and under mi_heap_ with the heap as one more first argument.
static const struct known_function mimalloc_functions[] = {
    TAKES("malloc", 0), TAKES("malloc_small", 0), TAKES("malloc_aligned", 0),
    TAKES("malloc_aligned_at", 0), TAKES("zalloc", 0), TAKES("zalloc_small", 0),
    TAKES("zalloc_aligned", 0), TAKES("zalloc_aligned_at", 0), TAKES_MANY("mallocn", 0),
    TAKES_MANY("calloc", 0), TAKES_MANY("calloc_aligned", 0), TAKES_MANY("calloc_aligned_at", 0),
    RESIZES("realloc", 0), RESIZES("reallocf", 0), RESIZES("realloc_aligned", 0),
    RESIZES("realloc_aligned_at", 0), RESIZES("rezalloc", 0), RESIZES("rezalloc_aligned", 0),
    RESIZES("rezalloc_aligned_at", 0), RESIZES_MANY("reallocn", 0), RESIZES_MANY("recalloc", 0),
    RESIZES_MANY("recalloc_aligned", 0),
    { 0 }
};

static const struct known_function mimalloc_extras[] = {
    TAKES("new", 0), TAKES("new_nothrow", 0), TAKES("new_aligned", 0),
    TAKES("new_aligned_nothrow", 0), TAKES_MANY("new_n", 0), RESIZES("new_realloc", 0),
    RESIZES_MANY("new_reallocn", 0), RESIZES("expand", 0), TAKES("heap_alloc_new", 1),
    TAKES_MANY("heap_alloc_new_n", 1),
    FREES("free_size"), FREES("free_aligned"), FREES("free_size_aligned"),
    { 0 }
};
// clang-format on

struct symbol {
    const char *name;
    uint64_t address, size;
    struct bytes code; // to the end of its section; empty for data
    struct bytes section;
    bool is_global;
};

struct search {
    struct heap_targets *targets;
    const char *file_name;
    struct elf_file elf;
    const struct collector *collector; // if the file is its library
    bool has_full_table;
    struct strtab names;
    VEC(struct symbol) symbols; // by the id of the name
    buffer refused;             // names
};

// Only the standard forms: a placement form need not allocate.
static bool is_operator(const char *name, const char *single, const char *array)
{
    static const char *const optional[] = { "m", "St11align_val_t", "RKSt9nothrow_t" };
    if (!text_starts_with(name, single) && !text_starts_with(name, array))
        return false;
    name += strlen(single);
    for (size_t i = 0; i < ARRAY_LEN(optional); i++)
        if (text_starts_with(name, optional[i]))
            name += strlen(optional[i]);
    return !*name;
}

static bool is_new(const char *name)
{
    return is_operator(name, "_Znwm", "_Znam");
}

static bool is_delete(const char *name)
{
    return is_operator(name, "_ZdlPv", "_ZdaPv");
}

// A quick filter: a compiler's library has hundreds of thousands of symbols.
static bool may_matter(const char *name)
{
    if (name[0] == '_' && name[1] == 'Z')
        return is_new(name) || is_delete(name);
    static const char *const parts[] = { "alloc", "free", "memalign", "mallctl" };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return text_starts_with(name, "mi_") || text_equal(name, "_dl_debug_state");
}

static bool is_collectors(const struct collector *collector, const char *name)
{
    for (size_t i = 0; i < COLLECTOR_SYMBOLS; i++)
        for (const char *const *known = collector->symbols[i]; *known; known++)
            if (text_starts_with(name, *known))
                return true;
    return false;
}

static struct symbol describe(const struct elf_file *elf, const char *name, Elf64_Sym entry)
{
    const Elf64_Shdr *section = elf_section_at(elf, entry.st_shndx);
    struct symbol symbol = { .name = name,
                             .address = entry.st_value,
                             .size = entry.st_size,
                             .section = elf_section_bytes(elf, section),
                             .is_global = ELF64_ST_BIND(entry.st_info) != STB_LOCAL };
    uint64_t offset = section ? entry.st_value - section->sh_addr : 0;
    if (ELF64_ST_TYPE(entry.st_info) == STT_FUNC && offset < symbol.section.size)
        symbol.code = (struct bytes){ symbol.section.data + offset, symbol.section.size - offset };
    return symbol;
}

static void read_table(struct search *search, const Elf64_Shdr *section)
{
    struct elf_symbols table = elf_symbols_of(&search->elf, section);
    for (size_t i = 0; i < table.count; i++) {
        Elf64_Sym entry = elf_symbol(&table, i);
        const char *name = elf_string(table.names, entry.st_name);
        if (entry.st_shndx == SHN_UNDEF ||
            !(search->collector ? is_collectors(search->collector, name) : may_matter(name)))
            continue;
        str_id id = strtab_add_n(&search->names, name, strcspn(name, "@"));
        if (id >= search->symbols.len)
            vec_resize(&search->symbols, id + 1);
        if (!search->symbols.items[id].is_global)
            search->symbols.items[id] =
                describe(&search->elf, strtab_text(&search->names, id), entry);
    }
}

static void read_symbols(struct search *search)
{
    vec_for_each (section, &search->elf.sections) {
        search->has_full_table |= section->sh_type == SHT_SYMTAB;
        if (section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM)
            read_table(search, section);
    }
}

static const struct symbol *find(const struct search *search, const char *prefix, const char *name)
{
    AUTO_FREE char *whole = xasprintf("%s%s", prefix, name);
    str_id id = strtab_find(&search->names, whole);
    return id ? &search->symbols.items[id] : NULL;
}

static struct heap_target *target_at(const struct search *search, uint64_t address)
{
    vec_for_each (target, &search->targets->functions)
        if (target->address == address)
            return target;
    return NULL;
}

static bool add_target(struct search *search, const struct symbol *symbol, uint8_t handler,
                       struct heap_signature signature)
{
    if (!symbol || !symbol->code.size)
        return false;
    if (target_at(search, symbol->address))
        return true;
    struct heap_target target = { .address = symbol->address,
                                  .handler = handler,
                                  .gate = handler == HANDLE_FREE               ? GATE_FILTER
                                          : handler == HANDLE_COLLECTOR_OBJECT ? GATE_REPORT
                                                                               : GATE_NONE,
                                  .signature = signature };
    bool is_unsafe =
        (handler == HANDLE_ALLOCATE || handler == HANDLE_FREE) &&
        entry_callers_may_keep_registers(symbol->section, symbol->code.data - symbol->section.data);
    if (is_unsafe || search->targets->functions.len == HEAP_MAX_HOOKS ||
        !entry_examine(&target.entry, symbol->code, symbol->size)) {
        buffer_printf(&search->refused, "%s%s", search->refused.len ? ", " : "", symbol->name);
        return false;
    }
    vec_push(&search->targets->functions, target);
    return true;
}

static uint8_t shifted(uint8_t argument, uint8_t shift)
{
    return argument == NONE ? NONE : argument + shift;
}

static void add_family(struct search *search, const char *prefix,
                       const struct known_function *family, uint8_t shift)
{
    for (; family->name; family++) {
        struct heap_signature signature = family->signature;
        signature.size = shifted(signature.size, shift);
        signature.count = shifted(signature.count, shift);
        signature.block = shifted(signature.block, shift);
        add_target(search, find(search, prefix, family->name), family->handler, signature);
    }
}

// A countdown in the stub cannot tell that it is nested, so it suits only functions of known
// allocators that are seen to call no other hooked one. The rest go through the agent each time.
static void gate_if_leaf(struct search *search, const char *prefix, const char *name)
{
    const struct symbol *symbol = find(search, prefix, name);
    struct heap_target *target = symbol ? target_at(search, symbol->address) : NULL;
    if (!target || symbol->size < 32)
        return;
    AUTO_VEC u64_vec callees = { 0 };
    entry_list_callees(symbol->address,
                       (struct bytes){ symbol->code.data, MIN(symbol->size, symbol->code.size) },
                       &callees);
    vec_for_each (callee, &callees) {
        const struct heap_target *other = target_at(search, *callee);
        if (other && other->handler == HANDLE_ALLOCATE)
            return;
    }
    target->gate = GATE_COUNTDOWN;
}

static bool is_jemalloc_prefix(const struct search *search, const char *prefix)
{
    static const char *const signs[] = { "mallocx", "dallocx",     "sdallocx",
                                         "mallctl", "malloc_conf", "malloc_message" };
    int found = 0;
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        found += find(search, prefix, signs[i]) != NULL;
    return found >= 2;
}

static void list_jemalloc_prefixes(const struct search *search, string_vec *prefixes)
{
    vec_for_each (symbol, &search->symbols) {
        const char *name = symbol->name ? symbol->name : "";
        const char *ending = text_ends_with(name, "mallocx") ? "mallocx" : "malloc_conf";
        if (!text_ends_with(name, ending))
            continue;
        char *prefix = xstrndup(name, strlen(name) - strlen(ending));
        bool repeated = ending[6] == '_' && find(search, prefix, "mallocx");
        if (!repeated && is_jemalloc_prefix(search, prefix))
            vec_push(prefixes, prefix);
        else
            free(prefix);
    }
}

static void add_operators(struct search *search)
{
    const struct heap_signature size_first = { 0, NONE, NONE, RESULT_POINTER };
    vec_for_each (symbol, &search->symbols)
        if (symbol->name && (is_new(symbol->name) || is_delete(symbol->name)))
            add_target(search, symbol, is_new(symbol->name) ? HANDLE_ALLOCATE : HANDLE_FREE,
                       size_first);
}

static void speed_up(struct search *search, const string_vec *jemalloc_prefixes)
{
    vec_for_each (prefix, jemalloc_prefixes) {
        gate_if_leaf(search, *prefix, "malloc");
        gate_if_leaf(search, *prefix, "mallocx");
    }
    // An operator of libstdc++'s, linked into the same file, might reach malloc through a PLT.
    if ((jemalloc_prefixes->len || find(search, "tc_", "malloc")) &&
        !find(search, "__cxa_", "allocate_exception")) {
        gate_if_leaf(search, "", "_Znwm");
        gate_if_leaf(search, "", "_Znam");
    }
    gate_if_leaf(search, "tc_", "malloc");
    gate_if_leaf(search, "mi_", "malloc");
    bool is_glibc = text_starts_with(search->file_name, "libc.so") ||
                    text_starts_with(search->file_name, "libc-2.");
    if (is_glibc)
        gate_if_leaf(search, "__libc_", "malloc");
    bool is_known = is_glibc || jemalloc_prefixes->len || find(search, "mi_", "free") ||
                    find(search, "tc_", "free");
    vec_for_each (target, &search->targets->functions)
        if (is_known && target->gate != GATE_NONE)
            entry_lengthen(&target->entry);
}

static void add_allocators(struct search *search)
{
    string_vec prefixes = { 0 };
    list_jemalloc_prefixes(search, &prefixes);
    vec_for_each (prefix, &prefixes) {
        add_family(search, *prefix, common_functions, 0);
        add_family(search, *prefix, jemalloc_functions, 0);
    }
    if (find(search, "mi_", "free")) {
        add_family(search, "mi_", common_functions, 0);
        add_family(search, "mi_", mimalloc_functions, 0);
        add_family(search, "mi_heap_", mimalloc_functions, 1);
        add_family(search, "mi_", mimalloc_extras, 0);
    }
    if (find(search, "tc_", "malloc") && find(search, "tc_", "free"))
        add_family(search, "tc_", common_functions, 0);
    const struct symbol *plain = find(search, "", "malloc");
    if (search->targets->functions.len || (plain && plain->is_global && find(search, "", "free"))) {
        add_family(search, "", common_functions, 0);
        // Elsewhere, as in libstdc++, they only call malloc and free.
        add_operators(search);
    }

    speed_up(search, &prefixes);
    string_vec_free(&prefixes);
}

// The allocator whose messages a stripped file holds, or NULL.
static const char *hidden_allocator(const struct search *search)
{
    static const char *const signs[][2] = { { "<jemalloc>: ", "jemalloc" },
                                            { "mimalloc: ", "mimalloc" },
                                            { "tcmalloc: ", "tcmalloc" } };
    struct bytes data = elf_section_bytes(&search->elf, elf_section_named(&search->elf, ".rodata"));
    for (size_t i = 0; data.size && i < ARRAY_LEN(signs); i++)
        if (memmem(data.data, MIN(data.size, LARGEST_SEARCHED), signs[i][0], strlen(signs[i][0])))
            return signs[i][1];
    return NULL;
}

static bool add_collector(struct search *search)
{
    const struct collector *collector = search->collector;
    const struct symbol *found[COLLECTOR_SYMBOLS] = { 0 };
    for (size_t i = 0; i < COLLECTOR_SYMBOLS; i++) {
        for (const char *const *name = collector->symbols[i]; *name && !found[i]; name++)
            found[i] = find(search, "", *name);
        if (!found[i])
            return false;
    }
    uint64_t version = collector->version(search->file_name);
    const struct heap_signature none = { 0 };
    if (!version || !add_target(search, found[COLLECTOR_REPORT], HANDLE_COLLECTOR_OBJECT, none) ||
        !add_target(search, found[COLLECTOR_START], HANDLE_COLLECTOR_START, none) ||
        !add_target(search, found[COLLECTOR_STOP], HANDLE_COLLECTOR_STOP, none) ||
        !add_target(search, found[COLLECTOR_SWEEP], HANDLE_COLLECTOR_SWEEP, none)) {
        search->targets->functions.len = 0;
        return false;
    }
    const struct symbol *pool = found[COLLECTOR_POOL];
    search->targets->collector =
        (struct heap_collector){ .enabled = found[COLLECTOR_ENABLED]->address,
                                 .type_table = found[COLLECTOR_TYPE_TABLE]->address,
                                 .pool_start = pool->address,
                                 .pool_limit = pool->address + pool->size,
                                 .callbacks = found[COLLECTOR_CALLBACKS]->address,
                                 .version = version };
    return true;
}

// Returns what will be missing, or NULL.
static char *add_targets(struct search *search)
{
    const char *file = search->file_name;
    if (search->collector)
        return add_collector(search) ? NULL : search->collector->describe_unknown(file);

    const struct symbol *loader = find(search, "", "_dl_debug_state");
    if (loader && text_starts_with(file, "ld"))
        return add_target(search, loader, HANDLE_LOADER, (struct heap_signature){ 0 })
                   ? NULL
                   : xasprintf("the loader %s cannot be watched, so allocators in libraries that "
                               "it opens later are missing",
                               file);

    // UBSan's library has that function too, but no allocator.
    const struct symbol *installer = find(search, "__sanitizer_", "install_malloc_and_free_hooks");
    if (installer && installer->code.size && find(search, "", "malloc")) {
        search->targets->sanitizer_installer = installer->address;
        return NULL;
    }

    add_allocators(search);
    if (search->refused.len)
        return xasprintf("%s of %s cannot be redirected, so allocations or frees through there "
                         "may be missing",
                         buffer_text(&search->refused), file);
    const char *hidden =
        search->has_full_table || search->targets->functions.len ? NULL : hidden_allocator(search);
    return hidden ? xasprintf("%s holds its own %s but is stripped, so allocations from that are "
                              "missing; record a build that keeps its symbols",
                              file, hidden)
                  : NULL;
}

void heap_targets_find(struct heap_targets *targets, int fd, const char *name)
{
    *targets = (struct heap_targets){ 0 };
    struct search search = { .targets = targets, .file_name = name };
    if (text_starts_with(name, runtimes_collector()->library))
        search.collector = runtimes_collector();
    if (!elf_open_fd(&search.elf, fd))
        return;
    strtab_init(&search.names);
    read_symbols(&search);
    targets->problem = add_targets(&search);
    strtab_deinit(&search.names);
    vec_free(&search.symbols);
    vec_free(&search.refused);
    elf_deinit(&search.elf);
}

void heap_targets_deinit(struct heap_targets *targets)
{
    vec_free(&targets->functions);
    free(targets->problem);
}
