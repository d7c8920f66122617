#include "symbols/dwarf/names.h"

#include "base/text.h"

#include <dwarf.h>

enum {
    MAX_HOPS = 32
};

// The offsets of an entry's children, which rise.
struct children {
    size_t count;
    Dwarf_Off offsets[];
};

void dwarf_names_deinit(struct dwarf_names *names)
{
    u64_map_deinit(&names->names);
    u64_map_deinit(&names->children);
    arena_deinit(&names->arena);
}

// libdw looks for the target of DW_FORM_ref_sup4 and 8 in the wrong file.
static bool follow_link(Dwarf_Attribute *link, Dwarf_Die *target)
{
    if (link->form != DW_FORM_ref_sup4 && link->form != DW_FORM_ref_sup8)
        return dwarf_formref_die(link, target);
    link->form = link->form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
    Dwarf_Word offset;
    return dwarf_formudata(link, &offset) == 0 &&
           dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(link->cu)), offset, target);
}

static bool step_to_declaration(Dwarf_Die *die)
{
    Dwarf_Attribute link;
    Dwarf_Die next;
    bool found = (dwarf_attr(die, DW_AT_abstract_origin, &link) ||
                  dwarf_attr(die, DW_AT_specification, &link)) &&
                 follow_link(&link, &next);
    if (found)
        *die = next;
    return found;
}

Dwarf_Attribute *die_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *found)
{
    Dwarf_Die at = *die;
    for (int hop = 0; !dwarf_attr(&at, name, found); hop++)
        if (hop == MAX_HOPS || !step_to_declaration(&at))
            return NULL;
    return found;
}

const char *die_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    const char *text = dwarf_formstring(die_attribute(die, attribute, &found));
    return text ? text : "";
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (int hop = 0; hop < MAX_HOPS && step_to_declaration(&die); hop++)
        continue;
    return die;
}

static const struct children *children_of(struct dwarf_names *names, Dwarf_Die *parent)
{
    struct children *list = u64_map_pointer(&names->children, (uintptr_t)parent->addr);
    if (list)
        return list;
    AUTO_VEC u64_vec offsets = { 0 };
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); status == 0; status = dwarf_siblingof(&die, &die))
        vec_push(&offsets, dwarf_dieoffset(&die));
    list = arena_alloc(&names->arena, sizeof *list + offsets.len * sizeof(Dwarf_Off));
    list->count = offsets.len;
    for (size_t i = 0; i < offsets.len; i++)
        list->offsets[i] = offsets.items[i];
    *u64_map_slot(&names->children, (uintptr_t)parent->addr) = (uintptr_t)list;
    return list;
}

// Entries have no link to their parent, but a parent is the last of its level to start before them.
static bool step_towards(struct dwarf_names *names, Dwarf_Die *at, Dwarf_Off target)
{
    const struct children *list = children_of(names, at);
    size_t after = 0;
    for (size_t high = list->count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (list->offsets[middle] <= target)
            after = middle + 1;
        else
            high = middle;
    }
    return after && list->offsets[after - 1] != target &&
           dwarf_offdie(dwarf_cu_getdwarf(at->cu), list->offsets[after - 1], at);
}

static void add_scope_name(buffer *out, Dwarf_Die *scope)
{
    int tag = dwarf_tag(scope);
    const char *name = die_text(scope, DW_AT_name);
    if (tag == DW_TAG_lexical_block)
        return;
    if (!*name)
        name = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda}";
    buffer_printf(out, "%s::", name);
}

static bool is_cplusplus(int language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

const char *dwarf_qualified_name(struct dwarf_names *names, Dwarf_Die *function, int language)
{
    const char *own = die_text(function, DW_AT_name);
    if (!*own || !is_cplusplus(language))
        return own;
    // GCC names an outlined body after its function's symbol, which has all the scopes.
    if (text_starts_with(own, "_Z"))
        return own;
    const char *region = strstr(own, "._omp_fn.");
    if (region)
        return arena_text(&names->arena, own, (size_t)(region - own));
    Dwarf_Die declaration = declaration_of(*function), scope;
    const char *name = u64_map_pointer(&names->names, (uintptr_t)declaration.addr);
    if (name)
        return name;
    AUTO_VEC buffer text = { 0 };
    if (dwarf_diecu(&declaration, &scope, NULL, NULL))
        for (int hop = 0;
             hop < MAX_HOPS && step_towards(names, &scope, dwarf_dieoffset(&declaration)); hop++)
            add_scope_name(&text, &scope);
    buffer_add_text(&text, own);
    name = arena_text(&names->arena, (const char *)text.items, text.len);
    *u64_map_slot(&names->names, (uintptr_t)declaration.addr) = (uintptr_t)name;
    return name;
}
