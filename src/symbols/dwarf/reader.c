#include "symbols/dwarf/reader.h"

#include "base/hash.h"
#include "base/text.h"
#include "symbols/dwarf/line_table.h"
#include "symbols/dwarf/lone_units.h"
#include "symbols/dwarf/names.h"
#include "symbols/dwarf/split.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    MAX_NESTING = 512
};

// Addresses that belong to a child of some scope.
struct span {
    uint64_t start, limit;
    uint32_t child;
};

typedef VEC(struct span) span_vec;

// A unit, a function or an inlined call.
struct scope {
    Dwarf_Die die; // a lone unit has none until it is read
    union {
        uint32_t lone_unit;   // its offset
        uint32_t description; // of any other, in `descriptions` and counted from 1; or 0
    };
    uint32_t first_span, span_count; // in `spans`, sorted
    enum {
        UNREAD,
        READ,
        READ_DEEPLY
    } state;
};

// What the entry of a function or an inlined call says. Many addresses share one.
struct description {
    const char *name, *linkage_name, *file, *call_file;
    uint32_t line, call_line;
};

struct opened {
    struct debug_sections sections;
    struct lone_units lone;
    struct dwarf_view view;
    struct line_sections lines;
};

struct dwarf_reader {
    struct opened main, shared;
    struct split_units *split;
    VEC(struct scope) scopes; // the first holds the units
    span_vec spans;
    VEC(struct description) descriptions;
    struct u64_map line_tables; // by unit
    struct dwarf_names names;
    bool met_damage;
};

static bool open_dwarf(struct opened *opened, const struct elf_file *elf, bool may_skip_units)
{
    debug_sections_read(&opened->sections, elf, false);
    struct bytes of[DEBUG_SECTION_COUNT];
    memcpy(of, opened->sections.of, sizeof of);
    if (may_skip_units && lone_units_init(&opened->lone, of))
        of[DEBUG_INFO] = opened->lone.shown;
    opened->lines = (struct line_sections){ of[DEBUG_LINE], of[DEBUG_LINE_STR], of[DEBUG_STR] };
    return dwarf_view_open(&opened->view, of, false);
}

static void close_dwarf(struct opened *opened)
{
    dwarf_view_close(&opened->view);
    lone_units_deinit(&opened->lone);
    debug_sections_deinit(&opened->sections);
}

// Lists of ranges count from their unit's first address, which only a split unit's skeleton has.
static uint64_t unstated_base(const struct dwarf_reader *reader, Dwarf_Die *die)
{
    Dwarf_CU *skeleton = split_units_skeleton(reader->split, die->cu);
    Dwarf_Die unit;
    Dwarf_Addr first;
    bool is_known = skeleton && dwarf_hasattr(die, DW_AT_ranges) &&
                    dwarf_cu_info(skeleton, NULL, NULL, &unit, NULL, NULL, NULL, NULL) == 0 &&
                    dwarf_lowpc(&unit, &first) == 0;
    return is_known ? first : 0;
}

static bool is_code(uint64_t start, uint64_t limit)
{
    return start > 1 && start < limit; // 0 and 1 mark code that the linker dropped
}

// Adds `die` as a child if it has code.
static bool add_child(struct dwarf_reader *reader, Dwarf_Die *die)
{
    size_t before = reader->spans.len;
    Dwarf_Addr base = 0, start, limit;
    ptrdiff_t next = 0;
    while ((next = dwarf_ranges(die, next, &base, &start, &limit)) > 0) {
        uint64_t shift = base ? 0 : unstated_base(reader, die);
        if (is_code(start + shift, limit + shift))
            vec_push(&reader->spans,
                     (struct span){ start + shift, limit + shift, (uint32_t)reader->scopes.len });
    }
    if (reader->spans.len == before)
        return false;
    vec_push(&reader->scopes, (struct scope){ .die = *die });
    return true;
}

static void add_lone_units(struct dwarf_reader *reader)
{
    vec_for_each (range, &reader->main.lone.ranges) {
        if (!is_code(range->start, range->limit))
            continue;
        if (reader->scopes.len == 1 || vec_last(&reader->scopes).lone_unit != range->unit)
            vec_push(&reader->scopes, (struct scope){ .lone_unit = range->unit });
        vec_push(&reader->spans,
                 (struct span){ range->start, range->limit, (uint32_t)reader->scopes.len - 1 });
    }
    vec_free(&reader->main.lone.ranges);
}

static void add_units(struct dwarf_reader *reader)
{
    if (reader->main.lone.shown.data)
        return add_lone_units(reader);
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    int status;
    while ((status =
                dwarf_get_units(reader->main.view.dwarf, unit, &unit, NULL, NULL, &die, NULL)) == 0)
        if (die.addr)
            add_child(reader, &die);
    reader->met_damage |= status < 0;
}

// Nearly all functions sit in their unit or a namespace. Only lambdas and nested functions need
// the `deeply` search through types and other functions, which reads everything.
static void add_functions(struct dwarf_reader *reader, Dwarf_Die *parent, bool deeply, int depth)
{
    Dwarf_Die die;
    int status = depth < MAX_NESTING ? dwarf_child(parent, &die) : 1;
    for (; status == 0; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_child(reader, &die);
        if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
            (deeply && tag != DW_TAG_inlined_subroutine))
            add_functions(reader, &die, deeply, depth + 1);
    }
    reader->met_damage |= status < 0;
}

static void add_inlined_calls(struct dwarf_reader *reader, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    int status = depth < MAX_NESTING ? dwarf_child(parent, &die) : 1;
    for (; status == 0; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine)
            add_child(reader, &die);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                 tag == DW_TAG_catch_block)
            add_inlined_calls(reader, &die, depth + 1);
    }
    reader->met_damage |= status < 0;
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->child, a->child);
}

enum level {
    LEVEL_FILE,
    LEVEL_UNIT,
    LEVEL_CODE
};

static void read_scope(struct dwarf_reader *reader, uint32_t index, enum level level)
{
    struct scope scope = reader->scopes.items[index];
    size_t first = reader->spans.len;
    if (level == LEVEL_FILE) {
        add_units(reader);
    } else if (level == LEVEL_UNIT) {
        Dwarf_Die unit = split_units_complete(reader->split, scope.die);
        add_functions(reader, &unit, scope.state == READ, 0);
    } else {
        add_inlined_calls(reader, &scope.die, 0);
    }
    scope.first_span = (uint32_t)first;
    scope.span_count = (uint32_t)(reader->spans.len - first);
    scope.state = level == LEVEL_UNIT && scope.state == UNREAD ? READ : READ_DEEPLY;
    if (scope.span_count > 1)
        qsort(reader->spans.items + first, scope.span_count, sizeof(struct span), compare_spans);
    reader->scopes.items[index] = scope;
}

static bool search_scope(const struct dwarf_reader *reader, const struct scope *scope,
                         uint64_t address, struct span *found)
{
    enum {
        MAX_OVERLAPS = 8
    };
    size_t first = scope->first_span, after = first;
    for (size_t high = first + scope->span_count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (reader->spans.items[middle].start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    for (size_t i = after; i-- > first && after - i <= MAX_OVERLAPS;) {
        if (address < reader->spans.items[i].limit) {
            *found = reader->spans.items[i];
            return true;
        }
    }
    return false;
}

static bool find_child(struct dwarf_reader *reader, uint32_t index, enum level level,
                       uint64_t address, struct span *found)
{
    while (!search_scope(reader, &reader->scopes.items[index], address, found)) {
        if (reader->scopes.items[index].state == READ_DEEPLY)
            return false;
        read_scope(reader, index, level);
    }
    return true;
}

static bool find_unit(struct dwarf_reader *reader, uint64_t address, struct span *unit)
{
    if (!find_child(reader, 0, LEVEL_FILE, address, unit))
        return false;
    struct scope *scope = &reader->scopes.items[unit->child];
    struct opened *main = &reader->main;
    bool is_shown = scope->die.addr ||
                    lone_units_show(&main->lone, main->view.dwarf, scope->lone_unit, &scope->die);
    reader->met_damage |= !is_shown;
    return is_shown;
}

// The table that numbers the files of the unit that `inside` belongs to. May be NULL.
static struct line_table *line_table_of(struct dwarf_reader *reader, Dwarf_CU *inside)
{
    const uint64_t *known = u64_map_find(&reader->line_tables, (uintptr_t)inside);
    if (known)
        return (struct line_table *)(uintptr_t)*known;
    Dwarf_CU *skeleton = split_units_skeleton(reader->split, inside);
    Dwarf_Die unit = { 0 };
    dwarf_cu_info(skeleton ? skeleton : inside, NULL, NULL, &unit, NULL, NULL, NULL, NULL);
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    struct line_table *table = NULL;
    if (unit.addr &&
        dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &offset) == 0) {
        bool is_shared = dwarf_cu_getdwarf(unit.cu) == reader->shared.view.dwarf;
        table = line_table_create(is_shared ? &reader->shared.lines : &reader->main.lines, offset,
                                  die_text(&unit, DW_AT_comp_dir));
        reader->met_damage |= !table;
    }
    *u64_map_slot(&reader->line_tables, (uintptr_t)inside) = (uintptr_t)table;
    return table;
}

static const char *file_attribute(struct dwarf_reader *reader, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    if (dwarf_formudata(die_attribute(die, name, &attribute), &index) != 0)
        return "";
    struct line_table *table = line_table_of(reader, attribute.cu);
    return table ? line_table_file(table, index) : "";
}

static uint32_t number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    bool found = dwarf_formudata(die_attribute(die, name, &attribute), &number) == 0;
    return found ? (uint32_t)number : 0;
}

// Optimizers give line 0 to instructions that serve several lines. Those take the line of a
// neighbour within the same scope, where there is one.
static struct line_entry find_line(struct line_table *table, uint64_t address,
                                   const struct span *within)
{
    struct line_entry entry = { 0 };
    if (!table || !line_table_find(table, address, &entry) || entry.line || !within)
        return entry;
    struct line_entry other = entry;
    while (other.address > within->start && line_table_find(table, other.address - 1, &other))
        if (other.line)
            return other;
    other = entry;
    while (other.limit < within->limit && line_table_find(table, other.limit, &other))
        if (other.line)
            return other;
    return entry;
}

// The part of `span` around `address` that none of its scope's children holds.
static struct span own_stretch(const struct dwarf_reader *reader, struct span span,
                               uint64_t address)
{
    const struct scope *scope = &reader->scopes.items[span.child];
    for (size_t i = 0; i < scope->span_count; i++) {
        const struct span *child = &reader->spans.items[scope->first_span + i];
        if (child->start > address) {
            span.limit = MIN(span.limit, child->start);
            break;
        }
        span.start = MAX(span.start, child->limit);
    }
    return span;
}

static struct description describe(struct dwarf_reader *reader, struct scope *scope, int language,
                                   bool is_inlined)
{
    if (scope->description)
        return reader->descriptions.items[scope->description - 1];
    Dwarf_Die *die = &scope->die;
    struct description made = {
        .linkage_name = die_text(die, DW_AT_linkage_name),
        .file = file_attribute(reader, die, DW_AT_decl_file),
        .line = known_line(number_attribute(die, DW_AT_decl_line)),
        .call_file = is_inlined ? file_attribute(reader, die, DW_AT_call_file) : "",
        .call_line = is_inlined ? number_attribute(die, DW_AT_call_line) : 0,
    };
    if (!*made.linkage_name)
        made.linkage_name = die_text(die, DW_AT_MIPS_linkage_name);
    made.name = *made.linkage_name ? die_text(die, DW_AT_name)
                                   : dwarf_qualified_name(&reader->names, die, language);
    vec_push(&reader->descriptions, made);
    scope->description = (uint32_t)reader->descriptions.len;
    return made;
}

// Completes a frame that has its file and line.
static void name_frame(struct source_frame *frame, const struct description *function)
{
    frame->name = function->name;
    frame->linkage_name = function->linkage_name;
    if (!frame->line && *function->file)
        frame->file = function->file;
    frame->start_line = text_equal(function->file, frame->file) ? function->line : 0;
}

void dwarf_reader_frames(struct dwarf_reader *reader, uint64_t address, frame_vec *frames)
{
    struct span unit, chain[MAX_NESTING];
    if (!find_unit(reader, address, &unit))
        return;
    size_t depth = 0;
    if (find_child(reader, unit.child, LEVEL_UNIT, address, &chain[0]))
        for (depth = 1; depth < MAX_NESTING; depth++)
            if (!find_child(reader, chain[depth - 1].child, LEVEL_CODE, address, &chain[depth]))
                break;

    Dwarf_Die unit_die = split_units_complete(reader->split, reader->scopes.items[unit.child].die);
    int language = dwarf_srclang(&unit_die);
    struct line_table *table = line_table_of(reader, unit_die.cu);
    struct line_entry entry = find_line(table, address, NULL);
    if (!entry.line && depth) {
        struct span stretch = own_stretch(reader, chain[depth - 1], address);
        entry = find_line(table, address, &stretch);
    }
    struct source_frame frame = { .name = "",
                                  .linkage_name = "",
                                  .file = entry.line ? line_table_file(table, entry.file) : "",
                                  .line = entry.line,
                                  .language = (uint16_t)MAX(language, 0) };
    if (!depth && known_line(entry.line))
        vec_push(frames, frame);
    while (depth-- > 0) {
        struct description function =
            describe(reader, &reader->scopes.items[chain[depth].child], language, depth > 0);
        name_frame(&frame, &function);
        frame.lacks_line = depth && !frame.line;
        frame.line = known_line(frame.line);
        vec_push(frames, frame);
        frame.file = function.call_file;
        frame.line = function.call_line;
    }
}

void dwarf_reader_rows(struct dwarf_reader *reader, uint64_t start, uint64_t limit, row_vec *rows)
{
    struct span unit;
    if (!find_unit(reader, start, &unit))
        return;
    Dwarf_Die die = split_units_complete(reader->split, reader->scopes.items[unit.child].die);
    int language = dwarf_srclang(&die);
    struct line_table *table = line_table_of(reader, die.cu);
    struct line_entry entry, previous = { 0 };
    for (uint64_t at = start; table && at < limit && line_table_find(table, at, &entry);
         at = entry.limit) {
        if (!known_line(entry.line) || (entry.line == previous.line && entry.file == previous.file))
            continue;
        vec_push(rows, (struct line_row){ at, line_table_file(table, entry.file), entry.line,
                                          (uint16_t)MAX(language, 0) });
        previous = entry;
    }
}

bool dwarf_reader_met_damage(const struct dwarf_reader *reader)
{
    return reader->met_damage;
}

const char *dwarf_reader_missing_file(const struct dwarf_reader *reader)
{
    return split_units_missing(reader->split);
}

struct dwarf_reader *dwarf_reader_create(const struct dwarf_files *files)
{
    struct dwarf_reader *reader = xcalloc(1, sizeof *reader);
    if (!open_dwarf(&reader->main, files->main, !files->reads_every_unit) ||
        !reader->main.sections.of[DEBUG_INFO].size) {
        dwarf_reader_destroy(reader);
        return NULL;
    }
    if (files->shared && open_dwarf(&reader->shared, files->shared, false))
        dwarf_setalt(reader->main.view.dwarf, reader->shared.view.dwarf);
    reader->split = split_units_create(&reader->main.sections, files->binary_path,
                                       files->debug_path, files->search);
    vec_push(&reader->scopes, (struct scope){ .state = UNREAD });
    return reader;
}

void dwarf_reader_destroy(struct dwarf_reader *reader)
{
    if (!reader)
        return;
    uint64_t key, table;
    for (size_t at = 0; u64_map_next(&reader->line_tables, &at, &key, &table);)
        line_table_destroy((struct line_table *)(uintptr_t)table);
    u64_map_deinit(&reader->line_tables);
    split_units_destroy(reader->split);
    dwarf_names_deinit(&reader->names);
    vec_free(&reader->scopes);
    vec_free(&reader->spans);
    vec_free(&reader->descriptions);
    close_dwarf(&reader->main);
    close_dwarf(&reader->shared);
    free(reader);
}
