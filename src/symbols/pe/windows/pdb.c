// dbghelp keeps global state, and allows one caller at a time. Each PDB gets a session of its own,
// whose "process" is only a unique number.
#include "symbols/pe/pdb.h"

#include "base/strtab.h"
#include "base/text.h"
#include "os/file.h"
#include "os/windows/win32.h"

#include <dbghelp.h>
#include <pthread.h>

#define IMAGE_BASE UINT64_C(0x10000000)

enum {
    LONGEST_NAME = 2000,
    TAG_FUNCTION = 5,
    MOST_INLINED = 256,
};

struct pdb {
    struct strtab strings;
    union {
        SYMBOL_INFOW symbol;
        char room[sizeof(SYMBOL_INFOW) + LONGEST_NAME * sizeof(wchar_t)];
    };
};

// Found at run time, so that viewing a profile never loads the library. MinGW also lacks the last
// four.
static struct {
    __typeof__(SymSetOptions) *set_options;
    __typeof__(SymInitializeW) *initialize;
    __typeof__(SymCleanup) *cleanup;
    __typeof__(SymLoadModuleExW) *load;
    __typeof__(SymGetModuleInfoW64) *describe;
    __typeof__(SymFromAddrW) *symbol;
    __typeof__(SymGetLineFromAddrW64) *line;
    __typeof__(UnDecorateSymbolName) *undecorate;
    DWORD(WINAPI *count_inlined)(HANDLE, DWORD64);
    BOOL(WINAPI *first_inlined)(HANDLE, DWORD64, DWORD, DWORD64, DWORD64, DWORD *, DWORD *);
    BOOL(WINAPI *inlined_symbol)(HANDLE, DWORD64, ULONG, DWORD64 *, SYMBOL_INFOW *);
    BOOL(WINAPI *inlined_line)(HANDLE, DWORD64, ULONG, DWORD64, DWORD *, IMAGEHLP_LINEW64 *);
} dbghelp;
static bool has_dbghelp;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void load_dbghelp(void)
{
    HMODULE library = LoadLibraryExW(L"dbghelp.dll", NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
#define FIND(member, name) (dbghelp.member = (void *)GetProcAddress(library, name))
    has_dbghelp = library && FIND(set_options, "SymSetOptions") &&
                  FIND(initialize, "SymInitializeW") && FIND(undecorate, "UnDecorateSymbolName") &&
                  FIND(cleanup, "SymCleanup") && FIND(load, "SymLoadModuleExW") &&
                  FIND(describe, "SymGetModuleInfoW64") && FIND(symbol, "SymFromAddrW") &&
                  FIND(line, "SymGetLineFromAddrW64") &&
                  FIND(count_inlined, "SymAddrIncludeInlineTrace") &&
                  FIND(first_inlined, "SymQueryInlineTrace") &&
                  FIND(inlined_symbol, "SymFromInlineContextW") &&
                  FIND(inlined_line, "SymGetLineFromInlineContextW");
    if (has_dbghelp)
        dbghelp.set_options(SYMOPT_UNDNAME | SYMOPT_LOAD_LINES | SYMOPT_EXACT_SYMBOLS |
                            SYMOPT_FAIL_CRITICAL_ERRORS | SYMOPT_NO_PROMPTS |
                            SYMOPT_IGNORE_NT_SYMPATH);
}

static bool is_usable(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_dbghelp);
    return has_dbghelp;
}

static void end_turn(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&turn);
}
#define TAKE_TURN CLEANUP(end_turn) __attribute__((unused)) int turn_ = pthread_mutex_lock(&turn)

static char *with_slashes(const char *path, char slash)
{
    char *copy = xstrdup(path);
    for (char *at = copy; (at = strpbrk(at, "/\\")); at++)
        *at = slash;
    return copy;
}

// Most DLLs name a PDB that only their maker has, and dbghelp is slow to find that out.
static void add_if_there(buffer *folders, const char *folder, size_t length, const char *name)
{
    AUTO_FREE char *path = xasprintf("%.*s/%s", (int)length, folder, name);
    struct file_info info;
    if (length && file_get_info(path, &info))
        buffer_printf(folders, "%.*s;", (int)length, folder);
}

static wchar_t *folders_with_pdb(const char *binary_path, const char *linked_path,
                                 struct search_path search)
{
    AUTO_FREE char *linked = with_slashes(linked_path, '/');
    const char *name = path_basename(linked);
    AUTO_VEC buffer folders = { 0 };
    add_if_there(&folders, binary_path, (size_t)(path_basename(binary_path) - binary_path), name);
    // A path on a server would have Windows log on to whichever one the binary names.
    if (!text_starts_with(linked, "//"))
        add_if_there(&folders, linked, (size_t)(name - linked), name);
    for (size_t i = 0; i < search.count; i++)
        add_if_there(&folders, search.folders[i], strlen(search.folders[i]), name);
    AUTO_FREE char *list = with_slashes(buffer_text(&folders), '\\');
    return *list ? wide_from_utf8(list) : NULL;
}

static struct pdb *open_pdb(const char *binary_path, const char *linked_path,
                            struct search_path search)
{
    AUTO_FREE wchar_t *folders = folders_with_pdb(binary_path, linked_path, search);
    if (!folders || !is_usable())
        return NULL;
    AUTO_FREE wchar_t *binary = wide_path(binary_path);
    struct pdb *pdb = xcalloc(1, sizeof *pdb);
    TAKE_TURN;
    IMAGEHLP_MODULEW64 module = { .SizeOfStruct = sizeof module };
    if (dbghelp.initialize(pdb, folders, FALSE) &&
        dbghelp.load(pdb, NULL, binary, NULL, IMAGE_BASE, 0, NULL, 0) &&
        dbghelp.describe(pdb, IMAGE_BASE, &module) && module.SymType == SymPdb &&
        !module.PdbUnmatched) {
        strtab_init(&pdb->strings);
        return pdb;
    }
    dbghelp.cleanup(pdb);
    free(pdb);
    return NULL;
}

static void close_pdb(struct pdb *pdb)
{
    TAKE_TURN;
    dbghelp.cleanup(pdb);
    strtab_deinit(&pdb->strings);
    free(pdb);
}

// Takes `text` over.
static const char *keep(struct pdb *pdb, char *text)
{
    str_id id = strtab_add(&pdb->strings, text);
    free(text);
    return strtab_text(&pdb->strings, id);
}

static SYMBOL_INFOW *blank_symbol(struct pdb *pdb)
{
    pdb->symbol = (SYMBOL_INFOW){ .SizeOfStruct = sizeof pdb->symbol, .MaxNameLen = LONGEST_NAME };
    return &pdb->symbol;
}

static bool find_symbol(struct pdb *pdb, uint64_t address, struct symbol *found)
{
    TAKE_TURN;
    SYMBOL_INFOW *symbol = blank_symbol(pdb);
    DWORD64 inside;
    if (!dbghelp.symbol(pdb, IMAGE_BASE + address, &inside, symbol))
        return false;
    uint64_t start = symbol->Address - IMAGE_BASE;
    bool is_sized = symbol->Tag == TAG_FUNCTION && symbol->Size;
    *found = (struct symbol){ keep(pdb, utf8_from_wide(symbol->Name)), start,
                              is_sized ? start + symbol->Size : 0 };
    return start <= address && (!is_sized || address < found->limit);
}

static struct source_frame frame_at(struct pdb *pdb, const IMAGEHLP_LINEW64 *line)
{
    // Microsoft's compilers write these for code that has no line.
    bool is_hidden = line->LineNumber == 0xfeefee || line->LineNumber == 0xf00f00;
    char *file = path_from_wide(line->FileName ?: L"");
    if (*file)
        path_normalize(file);
    return (struct source_frame){ .name = keep(pdb, utf8_from_wide(pdb->symbol.Name)),
                                  .linkage_name = "",
                                  .file = keep(pdb, file),
                                  .line = is_hidden ? 0 : known_line(line->LineNumber) };
}

// An address has a context for each inlined call, the innermost first, and then the function's own.
static void find_frames(struct pdb *pdb, uint64_t address, frame_vec *frames)
{
    TAKE_TURN;
    DWORD64 at = IMAGE_BASE + address, inside;
    DWORD inlined = dbghelp.count_inlined(pdb, at), context, index, offset;
    if (inlined > MOST_INLINED ||
        (inlined && !dbghelp.first_inlined(pdb, at, 0, at, at, &context, &index)))
        inlined = 0;
    for (DWORD i = 0; i < inlined; i++, context++) {
        IMAGEHLP_LINEW64 line = { .SizeOfStruct = sizeof line };
        if (!dbghelp.inlined_symbol(pdb, at, context, &inside, blank_symbol(pdb)))
            continue;
        dbghelp.inlined_line(pdb, at, context, 0, &offset, &line);
        vec_push(frames, frame_at(pdb, &line));
    }
    IMAGEHLP_LINEW64 line = { .SizeOfStruct = sizeof line };
    bool has_function = dbghelp.symbol(pdb, at, &inside, blank_symbol(pdb)) &&
                        pdb->symbol.Tag == TAG_FUNCTION && inside < pdb->symbol.Size;
    if (has_function && (dbghelp.line(pdb, at, &offset, &line) || inlined))
        vec_push(frames, frame_at(pdb, &line));
}

// dbghelp lists lines only by source file, so each address is asked for.
static void find_rows(struct pdb *pdb, uint64_t start, uint64_t limit, row_vec *rows)
{
    enum {
        LONGEST_FUNCTION = 16 << 10
    };
    AUTO_VEC frame_vec frames = { 0 };
    struct line_row last = { 0 };
    for (uint64_t address = start; address < limit && limit - start <= LONGEST_FUNCTION;
         address++) {
        frames.len = 0;
        find_frames(pdb, address, &frames);
        if (!frames.len || (frames.items[0].file == last.file && frames.items[0].line == last.line))
            continue;
        last = (struct line_row){ address, frames.items[0].file, frames.items[0].line, 0 };
        vec_push(rows, last);
    }
}

static char *demangle(const char *symbol)
{
    if (!is_usable())
        return NULL;
    TAKE_TURN;
    char name[LONGEST_NAME];
    return dbghelp.undecorate(symbol, name, sizeof name, UNDNAME_NAME_ONLY) ? xstrdup(name) : NULL;
}

const struct pdb_reader *const system_pdb_reader =
    &(struct pdb_reader){ is_usable,   open_pdb,  close_pdb, find_symbol,
                          find_frames, find_rows, demangle };
