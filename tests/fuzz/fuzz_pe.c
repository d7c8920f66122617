// A PE file: its headers, exports, symbols, unwind tables and DWARF.
#include "name_module.h"

#include "symbols/module_internal.h"
#include "symbols/pe/unwind_info.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes image = { data, size };
    if (!pe_is_recognised(image))
        return 0;
    struct module *module = module_open_image(image, "input.dll");
    name_module(module, module->start);
    for (uint64_t address = module->start; address < module->start + 256; address++) {
        struct unwind_row row;
        if (pe_unwind_row(module->pe, address, false, &row))
            REQUIRE(row.cfa.base < REGISTER_COUNT);
    }
    uint64_t address;
    module_find_symbol(module, "malloc", true, &address);
    module_destroy(module);
    return 0;
}
