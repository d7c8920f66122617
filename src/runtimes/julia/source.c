#include "runtimes/julia/source.h"

#include <string.h>

// Visits a line, and then each line above that is indented less than all those visited.
struct outward_walk {
    struct source_text source;
    uint32_t number;
    size_t indent;
    struct bytes text; // without its indentation
    bool has_started;
};

static struct bytes after(struct bytes text, size_t count)
{
    while (count < text.size && (text.data[count] == ' ' || text.data[count] == '\t'))
        count++;
    return count < text.size ? (struct bytes){ text.data + count, text.size - count }
                             : (struct bytes){ (const uint8_t *)"", 0 };
}

static bool is_word_byte(uint8_t byte)
{
    return byte >= 0x80 || byte == '_' || byte == '!' || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static bool starts_with_word(struct bytes text, const char *word)
{
    size_t length = strlen(word);
    return text.size >= length && memcmp(text.data, word, length) == 0 &&
           (text.size == length || !is_word_byte(text.data[length]));
}

static bool contains(struct bytes text, const char *part)
{
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

// Lines whose indentation says nothing about the block that they are in.
static bool opens_nothing(struct bytes text)
{
    static const char *const words[] = { "else", "elseif", "catch", "finally", "@label", "where" };
    if (!text.size || text.data[0] == '#' || text.data[0] == ')' || text.data[0] == '"')
        return true;
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (starts_with_word(text, words[i]))
            return true;
    return false;
}

static bool step_outward(struct outward_walk *walk)
{
    if (walk->has_started && !walk->indent)
        return false;
    for (walk->number -= walk->has_started; walk->number && walk->number <= walk->source.count;
         walk->number--) {
        struct bytes line = walk->source.lines[walk->number - 1], text = after(line, 0);
        size_t indent = line.size - text.size;
        if (opens_nothing(text) || (walk->has_started && indent >= walk->indent))
            continue;
        // A block's `end` is level with its opening line.
        walk->indent = indent + starts_with_word(text, "end");
        walk->text = text;
        walk->has_started = true;
        return true;
    }
    return false;
}

// The length of the bracketed group that starts `text`, or 0 if it does not close on this line.
static size_t group_length(struct bytes text)
{
    int depth = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        depth += (byte == '(' || byte == '{' || byte == '[') -
                 (byte == ')' || byte == '}' || byte == ']');
        if (depth <= 0)
            return at + 1;
    }
    return 0;
}

// Steps over `@inline`, `Base.@assume_effects :total`, `global` and the like.
static struct bytes after_annotations(struct bytes text)
{
    for (bool is_in_macro = false;;) {
        size_t length = 0;
        while (length < text.size && text.data[length] != ' ' && text.data[length] != '(')
            length++;
        struct bytes word = { text.data, length };
        bool is_macro = contains(word, "@");
        if (length == text.size || text.data[length] != ' ' ||
            !(is_macro || starts_with_word(word, "global") || starts_with_word(word, "local") ||
              (is_in_macro && word.data[0] == ':')))
            return text;
        is_in_macro |= is_macro;
        text = after(text, length);
    }
}

// What is called in a signature: `Base.:+`, `(f::Functor)` or `Vector{T}`.
static struct bytes callee_of(struct bytes signature)
{
    size_t at = 0;
    while (at < signature.size && signature.data[at] != ' ') {
        uint8_t byte = signature.data[at], before = at ? signature.data[at - 1] : ':';
        bool is_group = byte == '{' || (byte == '(' && (before == ':' || before == '$'));
        if (byte == '(' && !is_group)
            break;
        size_t length = is_group ? group_length(after(signature, at)) : 1;
        if (!length)
            break;
        at += length;
    }
    return (struct bytes){ signature.data, at };
}

static struct bytes plain_name(struct bytes callee)
{
    const uint8_t *brace = memchr(callee.data, '{', callee.size);
    size_t end = brace ? (size_t)(brace - callee.data) : callee.size, start = 0;
    while (end && callee.data[end - 1] == ')')
        end--;
    for (size_t at = 0; at + 1 < end; at++)
        if (strchr(".:(", callee.data[at]))
            start = at + 1;
    return (struct bytes){ callee.data + start, end - start };
}

// `f(x) = ...`, perhaps with a result type or `where`, or with arguments that go on below.
static bool is_short_definition(struct bytes text, struct bytes callee, bool may_go_on)
{
    if (!callee.size || callee.size == text.size || text.data[callee.size] != '(')
        return false;
    struct bytes arguments = after(text, callee.size);
    size_t length = group_length(arguments);
    if (!length)
        return may_go_on && contains(arguments, "::");
    struct bytes rest = after(arguments, length);
    if (starts_with_word(rest, "where") || (rest.size && rest.data[0] == ':'))
        return contains(rest, "=");
    return rest.size && rest.data[0] == '=' && (rest.size == 1 || !strchr("=>", rest.data[1]));
}

static bool names_match(struct bytes callee, const char *name)
{
    struct bytes plain = plain_name(callee);
    return (plain.size == strlen(name) && memcmp(plain.data, name, plain.size) == 0) ||
           contains(callee, "$") || contains(callee, "::");
}

struct julia_definition julia_find_definition(struct source_text source, uint32_t line,
                                              const char *name)
{
    struct outward_walk walk = { .source = source, .number = line };
    struct julia_definition renamed = { 0 };
    while (step_outward(&walk)) {
        struct bytes text = after_annotations(walk.text);
        bool is_macro = starts_with_word(text, "macro");
        bool is_long = is_macro || starts_with_word(text, "function");
        if (is_long)
            text = after(text, strlen(is_macro ? "macro" : "function"));
        struct bytes callee = callee_of(text);
        bool is_anonymous = callee.size && callee.data[0] == '(' &&
                            (callee.size == text.size || text.data[callee.size] != '(');
        if (!callee.size || is_anonymous ||
            !(is_long || is_short_definition(text, callee, name != NULL)))
            continue;
        struct julia_definition found = { walk.number, plain_name(callee), is_macro };
        if (!name || (!is_macro && names_match(callee, name)))
            return found;
        // A constructor may go by an alias: Vector{T}(...) defines a method of Array.
        if (!renamed.line && !is_macro && *name >= 'A' && *name <= 'Z')
            renamed = found;
    }
    return renamed;
}

static bool is_quoted(struct source_text source, uint32_t line, uint32_t first_line)
{
    struct outward_walk walk = { .source = source, .number = line };
    while (step_outward(&walk) && walk.number > first_line)
        if (starts_with_word(walk.text, "quote") ||
            (walk.text.size > 6 && memcmp(walk.text.data + walk.text.size - 6, " quote", 6) == 0))
            return true;
    return false;
}

static bool calls(struct bytes text, struct bytes name)
{
    const uint8_t *at = text.size ? memmem(text.data, text.size, name.data, name.size) : NULL;
    return at && (at == text.data || !is_word_byte(at[-1])) &&
           at + name.size < text.data + text.size && at[name.size] == '(';
}

struct julia_definition julia_find_quoting_macro(struct source_text source, uint32_t line,
                                                 struct julia_definition owner)
{
    if (owner.is_macro || !owner.name.size || !is_quoted(source, line, owner.line))
        return owner;
    for (uint32_t number = 1; number <= source.count; number++) {
        if (!calls(source.lines[number - 1], owner.name))
            continue;
        struct julia_definition caller = julia_find_definition(source, number, NULL);
        if (caller.is_macro)
            return caller;
    }
    return owner;
}

static size_t indent_of(struct bytes line)
{
    return line.size - after(line, 0).size;
}

uint32_t julia_find_stray_macro_call(struct source_text source, uint32_t first, uint32_t line)
{
    if (!first || first > source.count)
        return 0;
    uint32_t call = 0, number = first;
    for (; number <= source.count; number++) {
        struct bytes whole = source.lines[number - 1], text = after(whole, 0);
        if (number > first && indent_of(whole) <= indent_of(source.lines[first - 1]) &&
            !opens_nothing(text) && !starts_with_word(text, "end"))
            break;
        if (contains(text, "@") && text.data[0] != '#')
            call = call ? first : number;
    }
    return line < first || line >= number ? call : 0;
}

// A `for` inside brackets, unlike that of `@threads for`.
static bool has_generator(struct bytes text)
{
    int depth = 0;
    for (size_t at = 0; at < text.size; at++) {
        depth += (text.data[at] == '(' || text.data[at] == '[') -
                 (text.data[at] == ')' || text.data[at] == ']');
        if (depth > 0 && text.data[at] == ' ' && starts_with_word(after(text, at), "for"))
            return true;
    }
    return false;
}

uint32_t julia_find_closure(struct source_text source, uint32_t line)
{
    static const char *const marks[] = { "->",     " do ",   "function (", "function(",
                                         "@spawn", "@async", "@task" };
    struct outward_walk walk = { .source = source, .number = line };
    while (step_outward(&walk)) {
        struct bytes text = walk.text;
        for (size_t i = 0; i < ARRAY_LEN(marks); i++)
            if (contains(text, marks[i]))
                return walk.number;
        if (has_generator(text) ||
            (text.size > 3 && memcmp(text.data + text.size - 3, " do", 3) == 0))
            return walk.number;
    }
    return 0;
}
