// ELF with DWARF: a JIT's relocatable object, or a linked file.
#include "name_module.h"

#include "symbols/module_internal.h"

#include <elf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes image = { data, size };
    bool is_linked = size > EI_NIDENT && data[EI_NIDENT] != ET_REL;
    struct module *module =
        is_linked ? module_open_image(image, "input")
                  : module_from_jit_object(image, (struct process_memory){ host_target(), 0 },
                                           "libLLVM-18jl.so");
    if (!module)
        return 0;
    const struct unwind_tables *tables = module_unwind_tables(module);
    name_module(module, tables->code_count ? tables->code[0].address : 0);
    uint64_t address;
    module_find_symbol(module, "malloc", true, &address);
    module_destroy(module);
    return 0;
}
