#include "symbols/disassembly.h"

#include "base/text.h"
#include "os/path.h"
#include "profile/vocabulary.h"
#include "symbols/binary_finder.h"
#include "symbols/code_capture.h"
#include "symbols/module_internal.h"

#include <inttypes.h>

struct binary {
    bool was_sought;
    struct module *module;
    char *failure;
};

struct disassembler {
    const struct profile *profile;
    string_vec folders;
    VEC(struct disassembly *) made;
    VEC(struct binary) binaries; // by mapping
    struct profile *names;       // holds the strings of code read from disk
    struct locator *locator;
    refine_function *refine;
};

static struct search_path search_path_of(const struct disassembler *disassembler)
{
    return (struct search_path){ .folders = (const char *const *)disassembler->folders.items,
                                 .count = disassembler->folders.len };
}

string_vec disassembler_folders(const char *binary, const char *symbol_path)
{
    string_vec folders = { 0 };
    path_split_list(symbol_path, &folders);
    if (binary)
        vec_push(&folders, xasprintf("%.*s.", (int)(path_basename(binary) - binary), binary));
    return folders;
}

struct disassembler *disassembler_create(const struct profile *profile,
                                         const char *const *symbol_paths, size_t path_count)
{
    struct disassembler *disassembler = xcalloc(1, sizeof *disassembler);
    disassembler->profile = profile;
    for (size_t i = 0; i < path_count; i++)
        vec_push(&disassembler->folders, xstrdup(symbol_paths[i]));
    disassembler->names = profile_create();
    return disassembler;
}

void disassembler_set_refine(struct disassembler *disassembler, refine_function *refine)
{
    disassembler->refine = refine;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    vec_for_each (made, &disassembler->made) {
        vec_free(&(*made)->instructions);
        arena_deinit(&(*made)->arena);
        free(*made);
    }
    locator_destroy(disassembler->locator);
    vec_for_each (binary, &disassembler->binaries) {
        module_destroy(binary->module);
        free(binary->failure);
    }
    vec_free(&disassembler->made);
    vec_free(&disassembler->binaries);
    string_vec_free(&disassembler->folders);
    profile_destroy(disassembler->names);
    free(disassembler);
}

static const char *keep_text(struct disassembly *disassembly, const char *text)
{
    return arena_text(&disassembly->arena, text, strlen(text));
}

static const char *name_target(struct disassembly *disassembly, const struct code *code,
                               const struct profile *strings, uint64_t target)
{
    uint64_t inside = target - code->address;
    if (target && inside < code->bytes.size) {
        AUTO_FREE char *name = xasprintf("%s+0x%" PRIx64, disassembly->name, inside);
        return inside ? keep_text(disassembly, name) : disassembly->name;
    }
    for (size_t i = 0; target && i < code->target_count; i++)
        if (code->targets[i].address == target)
            return profile_text(strings, code->targets[i].name);
    return "";
}

// `strings` is the profile that the ids in `code` belong to.
static const struct disassembly *decode(struct disassembler *disassembler,
                                        const struct decoder *decoder, const struct code *code,
                                        const struct profile *strings, const char *name)
{
    struct disassembly *disassembly = xcalloc(1, sizeof *disassembly);
    *disassembly = (struct disassembly){ .mapping = code->mapping,
                                         .name = name,
                                         .decoder = decoder,
                                         .start = code->address,
                                         .limit = code->address + code->bytes.size };
    const uint8_t *bytes = arena_copy(&disassembly->arena, code->bytes.data, code->bytes.size);
    size_t lines_passed = 0;
    for (size_t at = 0; at < code->bytes.size;) {
        char text[DECODED_TEXT_SIZE];
        struct decoded decoded = decoder->decode(
            (struct bytes){ bytes + at, code->bytes.size - at }, code->address + at, text);
        while (lines_passed < code->line_count && code->lines[lines_passed].offset <= at)
            lines_passed++;
        struct code_line line =
            lines_passed ? code->lines[lines_passed - 1] : (struct code_line){ 0 };
        vec_push(&disassembly->instructions,
                 (struct instruction){
                     .address = code->address + at,
                     .bytes = { bytes + at, decoded.size },
                     .text = keep_text(disassembly, text),
                     .file = profile_text(strings, line.file),
                     .line = line.line,
                     .is_branch = decoded.is_branch,
                     .target = decoded.target,
                     .target_name = name_target(disassembly, code, strings, decoded.target),
                 });
        at += decoded.size;
    }
    vec_push(&disassembler->made, disassembly);
    return disassembly;
}

static const struct module *binary_of(struct disassembler *disassembler, uint32_t id,
                                      struct error *error)
{
    const struct profile *profile = disassembler->profile;
    if (id >= disassembler->binaries.len)
        vec_resize(&disassembler->binaries, id + 1);
    struct binary *binary = &disassembler->binaries.items[id];
    if (!binary->was_sought) {
        binary->was_sought = true;
        binary->module = binary_for_mapping(profile, &profile->mappings.items[id],
                                            search_path_of(disassembler), error);
        binary->failure = binary->module ? NULL : xstrdup(error->message);
    }
    if (!binary->module)
        error_format(error, "%s; give the folder of the profiled file with --symbol-path",
                     binary->failure);
    return binary->module;
}

static const struct disassembly *from_disk(struct disassembler *disassembler,
                                           const struct location *location, const char *name,
                                           struct error *error)
{
    const struct module *module = binary_of(disassembler, location->mapping, error);
    if (!module)
        return NULL;
    // Other profilers' files seldom state their architecture, so the binary has the last word.
    const struct decoder *decoder = decoder_of_elf_machine(module->elf.header.e_machine);
    if (!decoder) {
        error_format(error,
                     "%s holds code for an architecture (ELF machine %u) that this build of Auger "
                     "cannot disassemble",
                     module_path(module), module->elf.header.e_machine);
        return NULL;
    }
    if (!module->code.len) {
        error_format(
            error,
            "%s has no machine code; give the folder of the profiled file with --symbol-path",
            module_path(module));
        return NULL;
    }
    if (!disassembler->locator)
        disassembler->locator = locator_create(
            disassembler->names, &(struct locator_options){ .search = search_path_of(disassembler),
                                                            .refine = disassembler->refine });
    uint64_t bias = binary_bias(module, &disassembler->profile->mappings.items[location->mapping]);
    CLEANUP(captured_code_deinit) struct captured_code captured;
    if (!code_find(disassembler->locator, module, location->address - bias, &captured)) {
        error_format(error, "%s has no function at 0x%" PRIx64, module_path(module),
                     location->address - bias);
        return NULL;
    }
    code_describe(disassembler->locator, module, &captured);
    captured.address += bias;
    vec_for_each (target, &captured.targets)
        target->address += bias;
    struct code code = code_view(&captured);
    code.mapping = location->mapping;
    return decode(disassembler, decoder, &code, disassembler->names, name);
}

static const struct disassembly *from_profile(struct disassembler *disassembler,
                                              const struct code *code, const char *name,
                                              struct error *error)
{
    const struct profile *profile = disassembler->profile;
    const char *architecture = profile_fact(profile, FACT_ARCHITECTURE) ?: ARCHITECTURE_IF_UNSTATED;
    const struct decoder *decoder = decoder_named(architecture);
    if (decoder)
        return decode(disassembler, decoder, code, profile, name);
    error_format(error,
                 "the profile's architecture is %s, which this build of Auger cannot disassemble",
                 architecture);
    return NULL;
}

const struct disassembly *disassembler_at(struct disassembler *disassembler, uint32_t location,
                                          struct error *error)
{
    const struct profile *profile = disassembler->profile;
    const struct location *place = &profile->locations.items[location];
    vec_for_each (made, &disassembler->made)
        if ((*made)->mapping == place->mapping && place->address >= (*made)->start &&
            place->address < (*made)->limit)
            return *made;

    if (text_equal(profile_architecture(profile) ?: "", ARCHITECTURE_MIXED)) {
        error_format(error, "the profiles are of different architectures; give those of one");
        return NULL;
    }

    uint32_t function =
        place->line_count ? profile_lines(profile, location)[place->line_count - 1].function : 0;
    const char *name = profile_text(profile, profile->functions.items[function].name);
    vec_for_each (code, &profile->attached.code)
        if (code->mapping == place->mapping && place->address - code->address < code->bytes.size)
            return from_profile(disassembler, code, name, error);

    const char *file = profile_text(profile, profile->mappings.items[place->mapping].file);
    if (!*file || !place->address)
        error_format(error, "the profile does not say where the code of %s lay", name);
    else if (file[0] == '[')
        error_format(error, "the profile does not hold the code of %s, and %s is not a file", name,
                     file);
    else
        return from_disk(disassembler, place, name, error);
    return NULL;
}

ptrdiff_t disassembly_find(const struct disassembly *disassembly, uint64_t address)
{
    size_t after = vec_count_up_to(&disassembly->instructions, address, address);
    return address < disassembly->limit ? (ptrdiff_t)after - 1 : -1;
}
