#include "arch/decoders/aarch64_syntax.h"
#include "base/text.h"

// `names` are separated by spaces. One that ends in * stands for all that begin so.
static bool is_among(const char *name, const char *names)
{
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] != 0)) {
        bool is_prefix = names[length - 1] == '*';
        if (strncmp(name, names, length - is_prefix) == 0 && (is_prefix || !name[length]))
            return true;
    }
    return false;
}

static enum operation_kind kind_of(const char *name)
{
    // The first that matches holds.
    static const struct {
        enum operation_kind kind;
        const char *names;
    } kinds[] = {
        { OPERATION_COPY, "mov movi movz movprfx fmov adr adrp sxtb sxth sxtw uxtb uxth uxtw" },
        { OPERATION_SHIFT_LEFT, "lsl sbfiz ubfiz" },
        { OPERATION_COMPARE, "cmp cmn tst ccmp ccmn fcmp fcmpe fccmp fccmpe" },
        { OPERATION_SELECT, "fcsel" },
        { OPERATION_ADD, "add adds fadd" },
        { OPERATION_SUBTRACT, "sub subs neg negs fsub" },
        { OPERATION_MULTIPLY, "mul smull umull fmul" },
        { OPERATION_MULTIPLY_ADD, "madd smaddl umaddl fmadd fmsub fmla fmls fmad fmsb" },
        { OPERATION_EXTREME, "fmax fmin fmaxnm fminnm" },
        { OPERATION_DIVIDE, "sdiv* udiv* fdiv* fsqrt" },
        { OPERATION_ARITHMETIC, "fadd* fsub* fmul* fnm* fmax* fmin* fml* fabd fcadd fcmla frecp* "
                                "frsqrt* fscale ftmad ftsmul fmmla bfdot bfml* bfmmla" },
        { OPERATION_BRANCH, "b.* bc.* cbz cbnz tbz tbnz" },
        { OPERATION_JUMP, "b" },
        { OPERATION_CALL, "bl blr* svc" },
        { OPERATION_LEAVE, "ret* br bra* brk udf hlt eret*" },
    };
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (is_among(name, kinds[i].names))
            return kinds[i].kind;
    return OPERATION_OTHER;
}

static void add_input(struct operation *operation, struct operand input)
{
    size_t count = 0;
    while (count < OPERATION_INPUTS - 1 && operation->inputs[count].kind)
        count++;
    operation->inputs[count] = input;
}

// What is written to the zero register is dropped.
static struct operand as_result(const struct aarch64_term *term)
{
    return term->operand.kind == OPERAND_REGISTER ? term->operand : (struct operand){ 0 };
}

// The bytes that a load or a store moves for its register `data`.
static uint8_t moved_size(const char *name, const struct aarch64_term *data)
{
    if (data->operand.base >= AARCH64_V0)
        return is_among(name, "ld1r*") ? data->element_bits / 8 : data->operand.size;
    return text_ends_with(name, "b") && !is_among(name, "ldrab") ? 1
           : text_ends_with(name, "h")                           ? 2
           : text_ends_with(name, "sw")                          ? 4
                                                                 : data->operand.size;
}

static struct operation describe_atomic(const struct aarch64_syntax *syntax, struct operand memory)
{
    struct operation operation = { .result = memory, .inputs = { memory } };
    for (size_t i = 0; syntax->terms[i].operand.kind != OPERAND_MEMORY; i++)
        if (!i || is_among(syntax->name, "cas*"))
            add_input(&operation, syntax->terms[i].operand);
    operation.second_result = as_result(&syntax->terms[!is_among(syntax->name, "cas*")]);
    return operation;
}

// `registers` is the number of terms before the address.
static struct operation describe_transfer(const struct aarch64_syntax *syntax, size_t registers,
                                          struct operand memory)
{
    const char *name = syntax->name;
    // A store that may fail first names a register for its outcome.
    bool reports = is_among(name, "stx* stlx*") && registers > 1;
    const struct aarch64_term *data = &syntax->terms[reports];
    memory.size = moved_size(name, data);
    if (is_among(name, "cas* swp*") ||
        is_among(name + 2, "add* clr* eor* set* smax* smin* umax* umin*"))
        return describe_atomic(syntax, memory);

    struct operand second = { 0 };
    if (registers - reports == 2) {
        second = memory;
        second.offset += memory.size;
        second.size = 0;
        memory.size *= 2;
    }
    if (*name == 'l')
        return (struct operation){
            data->is_lane ? OPERATION_OTHER : OPERATION_COPY,
            .result = as_result(data),
            .second_result = second.kind ? as_result(data + 1) : second,
            .inputs = { memory, data->is_lane ? data->operand : second },
        };
    return (struct operation){
        reports ? OPERATION_OTHER : OPERATION_COPY,
        .result = memory,
        .second_result = reports ? as_result(syntax->terms) : second,
        .inputs = { data->operand, second.kind ? data[1].operand : second },
    };
}

static struct operation describe_access(const struct aarch64_syntax *syntax)
{
    size_t at = 1;
    while (at < syntax->count && syntax->terms[at].operand.kind != OPERAND_MEMORY)
        at++;
    if (at >= syntax->count) {
        // A literal, which lies at a fixed address beside the code.
        struct operand literal = { OPERAND_MEMORY, .is_variable = true,
                                   .offset = syntax->terms[1].operand.offset };
        return is_among(syntax->name, "ldr ldrsw") && syntax->count == 2
                   ? describe_transfer(syntax, 1, literal)
                   : (struct operation){ 0 };
    }
    const struct aarch64_term *address = &syntax->terms[at];
    struct operation operation = describe_transfer(syntax, at, address->operand);
    if (address->is_written || at + 1 < syntax->count) {
        struct operand step = address->is_written
                                  ? (struct operand){ .offset = address->operand.offset }
                                  : address[1].operand;
        operation.advance = (struct operand){ OPERAND_SUM, address->operand.base, step.base,
                                              .scale = 1, .offset = step.offset };
    }
    return operation;
}

static void set_widths(struct operation *operation, const struct aarch64_syntax *syntax)
{
    for (size_t i = 0; i < syntax->count; i++) {
        const struct aarch64_term *term = &syntax->terms[i];
        operation->float_bits = MAX(operation->float_bits, term->element_bits);
        operation->vector_bits = MAX(operation->vector_bits, term->vector_bits);
        operation->is_scalable |= term->is_scalable;
    }
}

static struct operation describe_computation(const struct aarch64_syntax *syntax)
{
    const char *name = syntax->name;
    const struct aarch64_term *terms = syntax->terms;
    struct operation operation = { .kind = kind_of(name) };
    bool has_result = operation.kind != OPERATION_COMPARE && operation.kind != OPERATION_BRANCH;
    if (has_result)
        operation.result = as_result(terms);

    size_t first = has_result, count = syntax->count;
    bool accumulates =
        is_among(name, "fml* fnml* fcmla fmmla bfdot bfm* bfi bfxil movk ins mla* mls* inc* dec*");
    if (accumulates || terms->is_lane || is_among(name, "fmad fmsb fnmad fnmsb") ||
        (syntax->merges && terms[0].operand.base != terms[1].operand.base))
        first = 0;
    if (operation.kind == OPERATION_MULTIPLY_ADD && !accumulates && count)
        add_input(&operation, terms[--count].operand);
    if (is_among(name, "neg negs"))
        add_input(&operation, (struct operand){ .kind = OPERAND_SUM });
    // A branch's target is no input, and neither is the width of a bit field.
    count = operation.kind == OPERATION_BRANCH       ? count > 1
            : operation.kind == OPERATION_SHIFT_LEFT ? MIN(count, 3)
                                                     : count;
    bool is_opaque = operation.kind == OPERATION_COPY && !first;
    for (size_t i = first; i < count; i++) {
        add_input(&operation, terms[i].operand);
        is_opaque |= terms[i].is_opaque;
    }
    operation.inputs[0].is_variable = is_among(name, "adr adrp") && count == 2;

    bool is_counted = operation_is_arithmetic(&operation) || operation.kind == OPERATION_COMPARE;
    if (is_counted && is_among(name, "f* bf*"))
        set_widths(&operation, syntax);
    // Integers in vectors are not addresses that can be followed.
    is_opaque |= is_counted && !operation.float_bits && terms->element_bits;
    if (is_opaque && operation.kind != OPERATION_COMPARE && operation.kind != OPERATION_DIVIDE)
        operation.kind = OPERATION_OTHER;
    return operation;
}

struct operation aarch64_describe(struct bytes code, uint64_t address)
{
    struct aarch64_syntax syntax;
    if (!aarch64_parse(code, address, &syntax))
        return (struct operation){ .kind = OPERATION_LEAVE };
    enum operation_kind kind = kind_of(syntax.name);
    if (kind == OPERATION_CALL)
        return (struct operation){ kind, .result = { OPERAND_REGISTER, .base = AARCH64_X0 } };
    if (kind > OPERATION_BRANCH)
        return (struct operation){ .kind = kind };
    if (is_among(syntax.name, "ld* st* cas* swp*"))
        return describe_access(&syntax);
    for (size_t i = 0; i < syntax.count; i++)
        if (syntax.terms[i].operand.kind == OPERAND_MEMORY) // a prefetch, or the like
            return (struct operation){ 0 };
    return describe_computation(&syntax);
}
