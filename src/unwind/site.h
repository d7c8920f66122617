// A site is an instruction that stacks pass through, with its cached unwind rule. Every process
// that runs the same code shares its sites, which live in that code's arena.
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "unwind/fde.h"
#include "unwind/row.h"

enum rule_kind {
    RULE_NONE,    // no way to the caller is known
    RULE_COMPACT, // the CFA is register + offset, and all that was saved lies just below it
    RULE_ROW,     // anything else
    RULE_ROOT,    // the outermost frame of a thread or task
};

enum {
    SLOT_SAME = 0,
    SLOT_UNDEFINED = 1
};
extern const uint8_t preserved_registers[PRESERVED_COUNT];

// A row of the unwind table, in a form that is quick to apply.
struct rule {
    uint8_t kind : 2, cfa_register : 6;
    preserved_set changed;         // the slots that are not SLOT_SAME
    int8_t slots[PRESERVED_COUNT]; // where each preserved register was saved, in words from the CFA
    union {
        struct {
            int32_t cfa_offset;
            int32_t return_offset; // where the return address is, in bytes from the CFA
        };
        const struct unwind_row *row;
    };
};

// One piece of code, as the unwinder sees it.
struct unwind_code {
    const struct unwind_tables *tables;
    void *owner;             // the caller's, for naming sites
    uint64_t entry_point;    // or 0
    uint64_t task_entry;     // a function that has no caller, or 0
    bool is_jit;             // so it keeps a frame pointer
    struct u64_map sites[2]; // by `is_return`, and then by address
    struct fde_index index;
    struct arena *arena;
};

struct site {
    struct rule rule;
    bool is_plausible;    // false for a return address that follows no call
    bool is_return;       // then `address` is one before the return address
    bool is_signal_frame; // its caller was interrupted, and made no call
    bool from_tables;
    uint32_t tag;     // free for the caller's use; starts as 0
    uint64_t address; // link-time
    uint64_t function_start;
    struct unwind_code *code;
    struct rule *fallback_rule; // once `rule` has failed
    struct frame_shape *shape;  // frame_base.c's, once a blocked thread has needed it
};

void unwind_code_deinit(struct unwind_code *code);
struct site *site_create(struct unwind_code *code, uint64_t address, bool is_return);

static inline struct site *site_at(struct unwind_code *code, uint64_t pc, bool is_return)
{
    uint64_t address = MIN(pc - is_return, UINT64_MAX - 1); // a map cannot hold the last key
    struct site *site = u64_map_pointer(&code->sites[is_return], address);
    return site ? site : site_create(code, address, is_return);
}

static inline bool site_lacks_frame_pointer(const struct site *site,
                                            const struct registers *registers)
{
    const struct rule *rule = &site->rule;
    return !register_is_known(registers, REGISTER_FP) &&
           (rule->kind == RULE_ROW
                ? rule->row->cfa.base != REGISTER_SP || rule->row->cfa.kind != RECOVER_IS_REGISTER
                : rule->kind == RULE_COMPACT && rule->cfa_register == REGISTER_FP);
}

// Another rule, for when the first leads nowhere: hand-written tables are often wrong.
const struct rule *site_fallback_rule(struct site *site);

// Where the frame at `site` keeps its return address, given its caller's stack pointer. False when
// that is not a fixed place in the frame.
bool site_return_slot(struct site *site, uint64_t caller_sp, uint64_t *slot);

// With a link register: how far above its stack pointer the frame has its record, which is the
// saved frame pointer and the return address. False when it has none, or the rule does not say.
bool site_record_height(const struct site *site, int64_t *height);
