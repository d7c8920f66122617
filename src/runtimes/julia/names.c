#include "runtimes/julia/names.h"

#include "base/text.h"
#include "runtimes/julia/installation.h"
#include "runtimes/julia/source.h"
#include "runtimes/runtime.h"

#include <dwarf.h>

#define DIGITS "0123456789"

// Julia calls a symbol PREFIX_NAME_COUNTER. The prefix gives the calling convention.
static const char *const symbol_prefixes[] = { "julia_*",  "japi1_*", "japi3_*", "jfptr_*",
                                               "jfptrw_*", "jlplt_*", "j_*",     "jlcapi_*",
                                               "j1_*",     "j3_*",    "jsys1_*", "jsys3_*",
                                               "jsysw_*",  NULL };

// Takes over a string from xasprintf.
static char *keep(struct arena *scratch, char *text)
{
    char *kept = arena_text(scratch, text, strlen(text));
    free(text);
    return kept;
}

static bool is_number(const char *text, size_t length)
{
    return length && strspn(text, DIGITS) >= length;
}

// Symbols in images spell punctuation out: `push!` is pushNOT. and `#` is YY.
static char *unescape(const char *text, size_t length, struct arena *scratch)
{
    static const struct {
        const char *code;
        char character;
    } escapes[] = {
        { "NOT.", '!' },  { "DQT.", '"' }, { "YY.", '#' },  { "REM.", '%' }, { "AND.", '&' },
        { "SQT.", '\'' }, { "LPR.", '(' }, { "RPR.", ')' }, { "MUL.", '*' }, { "SUM.", '+' },
        { "SUB.", '-' },  { "DOT.", '.' }, { "DIV.", '/' }, { "COL.", ':' }, { "LT.", '<' },
        { "EQ.", '=' },   { "GT.", '>' },  { "QQ.", '?' },  { "AT.", '@' },  { "LBR.", '[' },
        { "RDV.", '\\' }, { "RBR.", ']' }, { "POW.", '^' }, { "TIC.", '`' }, { "LCR.", '{' },
        { "OR.", '|' },   { "RCR.", '}' }, { "TLD.", '~' }, { "SP.", ' ' },
    };
    char *name = arena_text(scratch, text, length), *out = name;
    for (const char *at = name; *at;) {
        size_t i = 0;
        while (i < ARRAY_LEN(escapes) && !text_starts_with(at, escapes[i].code))
            i++;
        *out++ = i < ARRAY_LEN(escapes) ? escapes[i].character : *at;
        at += i < ARRAY_LEN(escapes) ? strlen(escapes[i].code) : 1;
    }
    *out = 0;
    return name;
}

// `solve!` from julia_solveNOT._123.2, and NULL from a symbol of any other form.
static const char *name_in_symbol(const char *symbol, struct arena *scratch)
{
    if (!name_matches_any(symbol, symbol_prefixes))
        return NULL;
    const char *name = strchr(symbol, '_') + 1, *counter = NULL;
    for (const char *at = name; (at = strchr(at, '_')); at++) {
        const char *rest = at + 1 + strspn(at + 1, DIGITS);
        if (rest > at + 1 && (!*rest || *rest == '.' || *rest == 'u' || text_equal(rest, "_got")))
            counter = at;
    }
    return counter && counter > name ? unescape(name, (size_t)(counter - name), scratch) : NULL;
}

void julia_drop_counters(char *name)
{
    char *counter = strrchr(name, '_');
    if (counter && is_number(counter + 1, 1) && name_matches_any(name, symbol_prefixes))
        *counter = '\0';
    for (char *at = name; (at = strstr(at, "YY."));) {
        at += strlen("YY.");
        const char *rest = at + strspn(at, DIGITS);
        memmove(at, rest, strlen(rest) + 1);
    }
    // A closure is named after its place, also among a signature's arguments.
    for (char *at = name; (at = strstr(at, "closure@"));) {
        at += strlen("closure@");
        const char *line = strchr(at, ':');
        const char *rest = line && strspn(line + 1, DIGITS) ? line + 1 + strspn(line + 1, DIGITS)
                                                            : at + strcspn(at, "(),}");
        memmove(at, rest, strlen(rest) + 1);
    }
}

const char *julia_written_name(const char *name, struct arena *scratch)
{
    if (!strchr(name, '#'))
        return name;
    const char *doubled = strstr(name + 1, "##");
    if (doubled && doubled > name + 1 && is_number(doubled + 2, strcspn(doubled + 2, "#")))
        return "";
    const char *word = "";
    for (const char *at = name; *at; at += *at == '#') {
        size_t length = strcspn(at, "#");
        bool is_generator = at[0] == 's' && is_number(at + 1, length - 1) && length > 2;
        if (length && !is_number(at, length) && !is_generator)
            word = arena_text(scratch, at, length);
        at += length;
    }
    return word;
}

static struct source_text source_of(const struct raw_function *function)
{
    bool is_readable = function->read_source && function->line;
    return is_readable ? function->read_source(function->context, function->file)
                       : (struct source_text){ 0 };
}

// `signature` gains the function that holds this one: by the source, or else by the name that Julia
// 1.12 gives a closure of `solve!`, which is #solve!##0.
static void add_holder(struct raw_function *function, const char *raw_name, struct arena *scratch)
{
    struct julia_definition holder =
        julia_find_definition(source_of(function), function->start_line, NULL);
    const char *doubled = raw_name[0] == '#' ? strstr(raw_name + 1, "##") : NULL;
    if (!holder.name.size && doubled && !is_number(raw_name + 1, strcspn(raw_name + 1, "#")))
        holder.name = (struct bytes){ (const uint8_t *)raw_name + 1, strcspn(raw_name + 1, "#") };
    if (holder.name.size && !memchr(holder.name.data, '$', holder.name.size))
        function->signature =
            keep(scratch, xasprintf("%s in %s%.*s", function->name, holder.is_macro ? "@" : "",
                                    (int)holder.name.size, holder.name.data));
}

static void name_closure(struct raw_function *function, const char *raw_name, struct arena *scratch)
{
    // Start from the first line where that is known, so that both forms of it agree.
    uint32_t line = function->start_line ? function->start_line : function->line;
    uint32_t found = julia_find_closure(source_of(function), line);
    function->start_line = found ? found : function->start_line;
    const char *file = path_basename(function->file);
    if (function->start_line)
        function->name = keep(scratch, xasprintf("closure@%s:%u", file, function->start_line));
    else
        function->name = *file ? keep(scratch, xasprintf("closure@%s", file)) : "closure";
    add_holder(function, raw_name, scratch);
}

static void name_expansion(struct raw_function *function, struct arena *scratch)
{
    struct source_text source = source_of(function);
    struct julia_definition owner = julia_find_definition(source, function->line, NULL);
    owner = julia_find_quoting_macro(source, function->line, owner);
    function->is_expansion = true;
    uint32_t closure = owner.is_macro ? 0 : julia_find_closure(source, function->line);
    // Only blocks get frames of their own, so a closure on this very line is inside the expansion.
    closure = closure < function->line ? closure : 0;
    function->start_line = MAX(owner.line, closure);
    if (closure > owner.line)
        name_closure(function, "", scratch);
    else if (owner.line && owner.name.size && !memchr(owner.name.data, '$', owner.name.size))
        function->name = keep(scratch, xasprintf("%s%.*s", owner.is_macro ? "@" : "",
                                                 (int)owner.name.size, owner.name.data));
    else if (!owner.line && source.count)
        function->name = JULIA_TOP_LEVEL;
}

// What makes the code of a @generated function is called #s12#3, and so is the body of a function
// `s12` that has keywords. It is one frame with no place around another in the source.
static bool name_code_generator(struct raw_function *function, struct arena *scratch)
{
    const char *word = function->name + 1;
    size_t length = text_starts_with(function->name, "#s") ? strcspn(word, "#") : 0;
    if (!length || !is_number(word + 1, length - 1) || !word[length] ||
        !is_number(word + length + 1, strlen(word + length + 1)))
        return false;
    if (!function->line && text_equal(function->file, "none")) {
        function->name = "@generated";
        function->file = "";
        return true;
    }
    struct julia_definition owner =
        julia_find_definition(source_of(function), function->line, NULL);
    if (!owner.name.size || (owner.name.size == length && !memcmp(owner.name.data, word, length)))
        return false;
    function->name =
        keep(scratch, xasprintf("@generated %.*s", (int)owner.name.size, owner.name.data));
    function->start_line = owner.line;
    return true;
}

// The body of a constructor or a callable object with keywords is called #_#12.
static void name_unnamed_body(struct raw_function *function, struct arena *scratch)
{
    uint32_t line = function->start_line ? function->start_line : function->line;
    struct julia_definition found = julia_find_definition(source_of(function), line, NULL);
    if (!found.name.size || found.is_macro || memchr(found.name.data, '$', found.name.size))
        return;
    function->name = arena_text(scratch, (const char *)found.name.data, found.name.size);
    function->start_line = found.line;
}

static void name_method(struct raw_function *function, struct arena *scratch)
{
    if (name_code_generator(function, scratch))
        return;
    const char *raw_name = function->name;
    // The body of a generator or comprehension has no place. Code from `julia -e` has its lines.
    bool is_nowhere =
        function->name[0] == '#' && text_equal(function->file, "none") && !function->line;
    function->name = julia_written_name(function->name, scratch);
    if (is_nowhere && !*function->name && !function->start_line) {
        function->name = "generator";
        function->file = "";
        add_holder(function, raw_name, scratch);
    } else if (text_equal(function->name, "macro expansion")) {
        name_expansion(function, scratch);
    } else if (text_equal(function->name, JULIA_TOP_LEVEL)) {
        // Where one macro expands to another, as @time does, Julia gives the statement a line of
        // the macro's file.
        function->true_line =
            julia_find_stray_macro_call(source_of(function), function->start_line, function->line);
        function->start_line = 0;
    } else if (!*function->name) {
        name_closure(function, raw_name, scratch);
    } else if (text_starts_with(raw_name, "#_#")) {
        name_unnamed_body(function, scratch);
    } else {
        uint32_t line = function->start_line ? function->start_line : function->line;
        uint32_t found = julia_find_definition(source_of(function), line, function->name).line;
        function->start_line = found ? found : function->start_line;
    }
}

static bool refine_glue(struct raw_function *function, const char *inner, struct arena *scratch)
{
    const char *symbol = function->symbol;
    if (text_starts_with(symbol, "tojlinvoke")) {
        function->name = "tojlinvoke";
    } else if (inner && !text_starts_with(symbol, "julia_") && !text_starts_with(symbol, "japi")) {
        const char *name = julia_written_name(inner, scratch);
        function->name = keep(scratch, xasprintf("%.*s_%s", (int)strcspn(symbol, "_"), symbol,
                                                 *name ? name : "closure"));
    } else {
        return false;
    }
    function->file = "";
    function->start_line = 0;
    function->origin = ORIGIN_WRAPPER;
    return true;
}

bool julia_refine_compiled(struct raw_function *function, struct arena *scratch)
{
    bool is_julia = function->language == DW_LANG_Julia;
    function->is_told_by_line = is_julia;
    if (!is_julia)
        function->line = 0;
    // The rules for C's names would take a symbol for a function such as __init__.
    else if (function->declared_name && *function->declared_name)
        function->name = function->declared_name;
    // Without debug information only the symbol tells, and a C program may have a julia_set_2.
    bool is_jit = text_equal(function->module, "[jit]");
    bool is_library =
        text_ends_with(function->module, ".so") || text_ends_with(function->module, ".dll");
    if (!is_julia && !is_jit && (*function->file || !is_library))
        return false;
    const char *inner = name_in_symbol(function->symbol, scratch);
    if (!function->is_inlined && refine_glue(function, inner, scratch))
        return true;
    if (!is_julia && !inner)
        return false;

    size_t length = strlen(function->name);
    if (inner && !function->is_inlined &&
        (!is_julia || text_equal(function->name, function->symbol)))
        function->name = inner;
    else if (length > 1 && function->name[length - 1] == ';')
        function->name = arena_text(scratch, function->name, length - 1);
    function->origin = ORIGIN_MANAGED;
    function->file = julia_installed_file(function, scratch);
    name_method(function, scratch);
    return true;
}
