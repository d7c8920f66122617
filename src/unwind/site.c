#include "unwind/site.h"

#include "arch/frames.h"
#include "unwind/cfi.h"

const uint8_t preserved_registers[PRESERVED_COUNT] = { PRESERVED_LIST };

void unwind_code_deinit(struct unwind_code *code)
{
    u64_map_deinit(&code->sites[false]);
    u64_map_deinit(&code->sites[true]);
    fde_index_deinit(&code->index);
}

static bool compact_slot(const struct recovery *recovery, int8_t *slot)
{
    if (recovery->kind == RECOVER_SAME || recovery->kind == RECOVER_UNDEFINED) {
        *slot = recovery->kind == RECOVER_SAME ? SLOT_SAME : SLOT_UNDEFINED;
        return true;
    }
    *slot = (int8_t)(recovery->offset / 8);
    return recovery->kind == RECOVER_AT_CFA && *slot < 0 && recovery->offset == *slot * 8;
}

static struct rule rule_from_row(const struct unwind_row *row, struct arena *arena)
{
    const struct recovery *return_address = &row->registers[REGISTER_PC];
    if (return_address->kind == RECOVER_UNDEFINED)
        return (struct rule){ .kind = RULE_ROOT };
    struct rule rule = { .kind = RULE_COMPACT,
                         .cfa_register = row->cfa.base,
                         .cfa_offset = (int32_t)row->cfa_addend,
                         .return_offset = (int32_t)return_address->offset };
    bool compact = row->cfa.kind == RECOVER_IS_REGISTER && row->cfa.base < REGISTER_PC &&
                   !row->is_signal_frame && row->registers[REGISTER_SP].kind == RECOVER_SAME &&
                   return_address->kind == RECOVER_AT_CFA && return_address->offset < 0 &&
                   rule.return_offset == return_address->offset &&
                   rule.cfa_offset == row->cfa_addend;
    for (size_t i = 0; compact && i < PRESERVED_COUNT; i++) {
        compact = compact_slot(&row->registers[preserved_registers[i]], &rule.slots[i]);
        rule.changed |= (rule.slots[i] != SLOT_SAME) << i;
    }
    return compact ? rule
                   : (struct rule){ .kind = RULE_ROW, .row = arena_copy(arena, row, sizeof *row) };
}

static uint64_t next_instruction(const struct site *site)
{
    return site->address + site->is_return;
}

static struct rule rule_from_frame_pointer(const struct site *site)
{
    struct unwind_row row;
    code_frame_pointer_row(site->is_return
                               ? (struct bytes){ 0 }
                               : code_at(tables_code(site->code->tables), site->address),
                           &row);
    return rule_from_row(&row, site->code->arena);
}

static struct rule rule_from_epilogue(const struct site *site)
{
    struct unwind_row row;
    if (!code_epilogue_row(tables_code(site->code->tables), next_instruction(site), &row))
        return (struct rule){ .kind = RULE_NONE };
    return rule_from_row(&row, site->code->arena);
}

// The dynamic loader's entry code has no tables, and calls every library's constructors.
static bool is_entry_code(const struct site *site)
{
    enum {
        LONGEST_ENTRY_CODE = 96
    };
    return site->code->entry_point && !site->code->tables->foreign.context &&
           site->address - site->code->entry_point < LONGEST_ENTRY_CODE;
}

// Such as Python's, one for each function. It is too short to be sure of a frame pointer.
static bool is_trampoline(const struct unwind_code *code)
{
    enum {
        LONGEST_TRAMPOLINE = 32
    };
    return code->tables->code_count == 1 && code->tables->code->bytes.size <= LONGEST_TRAMPOLINE;
}

static struct rule rule_without_tables(const struct site *site, struct bytes upcoming)
{
    if (is_entry_code(site) || (site->is_return && code_ends_thread(upcoming)))
        return (struct rule){ .kind = RULE_ROOT };
    if (site->code->is_jit && site->is_return && !is_trampoline(site->code))
        return rule_from_frame_pointer(site);
    struct rule rule = rule_from_epilogue(site);
    const struct foreign_tables *foreign = &site->code->tables->foreign;
    if (rule.kind != RULE_NONE || site->is_return || !foreign->context)
        return rule;
    struct unwind_row row;
    foreign->leaf_row(&row);
    return rule_from_row(&row, site->code->arena);
}

static bool row_from_tables(const struct site *site, struct unwind_row *row)
{
    struct unwind_code *code = site->code;
    const struct foreign_tables *foreign = &code->tables->foreign;
    if (foreign->context)
        return foreign->find_row(foreign->context, site->address, site->is_return, row);
    struct fde fde;
    if (!fde_find(code->tables, &code->index, site->address, &fde) ||
        !cfi_row(&fde, site->address, row))
        return false;
    struct unwind_row exact;
    if (ARCH_TABLES_MAY_BE_COARSE && !site->is_return &&
        row->registers[REGISTER_PC].kind != RECOVER_UNDEFINED && cfi_may_be_coarse(&fde) &&
        code_exact_row(tables_code(code->tables), fde.start, fde.limit, site->address, &exact)) {
        *row = exact;
        row->function_start = fde.start;
    }
    return true;
}

// A signal's return is known by its code, since its tables may be missing or partial. Reading code
// is apt to fault its page in, so an innermost frame that has ordinary tables is spared that.
static bool find_row(const struct site *site, struct bytes upcoming, struct unwind_row *row)
{
    bool has_row = row_from_tables(site, row);
    if (has_row && !site->is_return && !row->is_signal_frame)
        return true;
    return code_signal_return_row(upcoming, row) || has_row;
}

// Go's own table says where a stack ends, which its DWARF does not. A goroutine's ends in a return
// address that follows no call. A thread's own stack ends at the function that switched to it.
static bool derive_go_rule(struct site *site)
{
    const struct unwind_tables *tables = site->code->tables;
    struct go_function function;
    if (!go_table_find(&tables->go, site->address, &function))
        return false;
    int32_t size = go_table_value(&tables->go, &function, function.frame_sizes, site->address);
    if (size < 0)
        return false;
    uint64_t target;
    struct unwind_row row;
    code_go_frame_row((uint32_t)size, &row);
    bool is_root = function.is_outermost || (function.switches_stacks && site->is_return);
    site->rule =
        is_root ? (struct rule){ .kind = RULE_ROOT } : rule_from_row(&row, site->code->arena);
    site->from_tables = true;
    site->function_start = function.start;
    site->is_plausible =
        !site->is_return || function.is_outermost ||
        code_call_before(tables_code(tables), next_instruction(site), &target) != CALL_NONE;
    return true;
}

static void derive_rule(struct site *site)
{
    struct unwind_code *code = site->code;
    struct bytes upcoming = code_at(tables_code(code->tables), next_instruction(site));
    if (site->is_return && code_ends_context(tables_code(code->tables), next_instruction(site))) {
        // No call came before, so the address itself is the one to name.
        *site = (struct site){ .rule.kind = RULE_ROOT,
                               .is_plausible = true,
                               .address = next_instruction(site),
                               .code = code };
        return;
    }
    if (derive_go_rule(site))
        return;
    struct unwind_row row;
    site->from_tables = find_row(site, upcoming, &row);
    if (site->from_tables) {
        site->is_signal_frame = row.is_signal_frame;
        site->function_start = row.function_start;
    }
    uint64_t target;
    site->is_plausible =
        !site->is_return || site->is_signal_frame || code->is_jit ||
        code_call_before(tables_code(code->tables), next_instruction(site), &target) != CALL_NONE;
    if (site->is_plausible)
        site->rule = site->from_tables ? rule_from_row(&row, code->arena)
                                       : rule_without_tables(site, upcoming);
    if (code->task_entry && site->function_start == code->task_entry)
        site->rule = (struct rule){ .kind = RULE_ROOT };
    if (site->is_signal_frame && site->is_return) {
        site->address++;
        site->is_return = false;
    }
}

struct site *site_create(struct unwind_code *code, uint64_t address, bool is_return)
{
    struct site *site = arena_alloc(code->arena, sizeof *site);
    *site = (struct site){ .is_return = is_return, .address = address, .code = code };
    derive_rule(site);
    *u64_map_slot(&code->sites[is_return], address) = (uintptr_t)site;
    return site;
}

const struct rule *site_fallback_rule(struct site *site)
{
    if (!site->fallback_rule) {
        struct rule rule =
            site->from_tables ? rule_from_epilogue(site) : rule_from_frame_pointer(site);
        site->fallback_rule = arena_copy(site->code->arena, &rule, sizeof rule);
    }
    return site->fallback_rule;
}

bool site_return_slot(struct site *site, uint64_t caller_sp, uint64_t *slot)
{
    const struct rule *rule = site->rule.kind == RULE_NONE ? site_fallback_rule(site) : &site->rule;
    if (rule->kind != RULE_ROW) {
        *slot = caller_sp + (uint64_t)rule->return_offset;
        return rule->kind == RULE_COMPACT;
    }
    const struct recovery *return_address = &rule->row->registers[REGISTER_PC];
    *slot = caller_sp + (uint64_t)return_address->offset;
    return return_address->kind == RECOVER_AT_CFA && !site->is_signal_frame;
}

bool site_record_height(const struct site *site, int64_t *height)
{
    const struct rule *rule = &site->rule;
    if (rule->kind == RULE_COMPACT) {
        *height = (int64_t)rule->cfa_offset + rule->return_offset - 8;
        return rule->cfa_register == REGISTER_SP &&
               rule->slots[PRESERVED_COUNT - 1] * 8 == (int64_t)rule->return_offset - 8;
    }
    if (rule->kind != RULE_ROW)
        return false;
    const struct unwind_row *row = rule->row;
    const struct recovery *fp = &row->registers[REGISTER_FP], *pc = &row->registers[REGISTER_PC];
    *height = (int64_t)((uint64_t)row->cfa_addend + (uint64_t)fp->offset);
    return row->cfa.kind == RECOVER_IS_REGISTER && row->cfa.base == REGISTER_SP &&
           fp->kind == RECOVER_AT_CFA && pc->kind == RECOVER_AT_CFA &&
           (uint64_t)fp->offset + 8 == (uint64_t)pc->offset;
}
