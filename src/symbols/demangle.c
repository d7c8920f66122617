#include "symbols/demangle.h"

#include "base/text.h"

// libiberty declares allocators with the names of ours. The demanglers used here call none.
#define xrealloc libiberty_xrealloc
#define xmemdup libiberty_xmemdup
#include <libiberty/demangle.h>
#undef xrealloc
#undef xmemdup

// The demangler recurses, and keeps its working state on the stack.
enum {
    MAX_MANGLED_LENGTH = 4096
};

static bool starts_clone_suffix(const char *dot)
{
    static const char *const words[] = {
        "cold",       "isra", "constprop", "part",   "lto_priv",
        "localalias", "llvm", "__uniq",    "__part", "specialized"
    };
    size_t length = strcspn(dot + 1, ".@");
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strlen(words[i]) == length && memcmp(dot + 1, words[i], length) == 0)
            return true;
    return false;
}

const char *symbol_without_suffixes(const char *symbol, struct arena *arena)
{
    if (!*symbol || text_ends_with(symbol, "@plt"))
        return symbol;
    size_t length = 1 + strcspn(symbol + 1, "@");
    for (size_t at = 1; at < length; at++)
        if (symbol[at] == '.' && starts_clone_suffix(symbol + at))
            length = at;
    return symbol[length] ? arena_text(arena, symbol, length) : symbol;
}

// gfortran writes __module_MOD_name, Intel's compiler module_mp_name_ and flang _QMmodulePname.
static char *demangle_fortran(const char *symbol)
{
    const char *mark = strstr(symbol, "_MOD_");
    if (mark && mark > symbol + 2 && text_starts_with(symbol, "__") && mark[5])
        return xasprintf("%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + 5);
    mark = strstr(symbol, "_mp_");
    if (mark && symbol[0] != '_' && strlen(mark) > 5 && text_ends_with(symbol, "_"))
        return xasprintf("%.*s::%.*s", (int)(mark - symbol), symbol, (int)strlen(mark) - 5,
                         mark + 4);
    mark = strrchr(symbol, 'P');
    if (mark && mark[1] && text_starts_with(symbol, "_QM"))
        return xasprintf("%.*s::%s", (int)strcspn(symbol + 3, "FPS"), symbol + 3, mark + 1);
    return text_starts_with(symbol, "_QP") && symbol[3] ? xstrdup(symbol + 3) : NULL;
}

static void remove_abi_tags(char *name)
{
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end));
}

static char *demangle_any(const char *symbol)
{
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
        return demangle_fortran(symbol);
    if (strlen(symbol) > MAX_MANGLED_LENGTH)
        return NULL;
    // Rust's older symbols are valid C++ ones too, so it goes first.
    char *name = rust_demangle(symbol, 0);
    if (!name && (name = cplus_demangle_v3(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)))
        remove_abi_tags(name);
    return name;
}

const char *demangle(const char *symbol, struct arena *arena)
{
    if (!strchr(symbol, '_')) // as every mangled name has
        return NULL;
    size_t length = strcspn(symbol, "@");
    AUTO_FREE char *bare = xstrndup(symbol, length);
    AUTO_FREE char *name = demangle_any(bare);
    if (!name)
        return NULL;
    AUTO_FREE char *whole = xasprintf("%s%s", name, symbol + length);
    return arena_text(arena, whole, strlen(whole));
}

const char *readable_symbol(const char *symbol, struct arena *arena)
{
    const char *bare = symbol_without_suffixes(symbol, arena);
    const char *name = demangle(bare, arena);
    return name ? name : bare;
}
