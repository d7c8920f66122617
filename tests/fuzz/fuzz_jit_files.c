// A jitdump or a perf map, which grows in two steps.
#include "name_module.h"

#include "os/file.h"
#include "symbols/jit/perf_files.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    struct jit_store *store = jit_store_create(host_target());
    struct jit_file file;
    jit_file_init(&file);
    jitdump_open(&file, store, 0, path);
    REQUIRE(file.fd >= 0);
    bool is_dump = size && data[0] == 'D';
    for (size_t step = 0, at = 0; step < 2; step++) {
        size_t end = step ? size : size / 3;
        REQUIRE(file_write_fd(fd, data + at, end - at));
        (is_dump ? jitdump_poll : perf_map_poll)(&file, store, (int64_t)step);
        at = end;
    }
    for (size_t i = 0; i < MIN(file.index.ranges.len, 4); i++) {
        struct jit_range range = file.index.ranges.items[i];
        jit_index_find(&file.index, range.start, range.from_ns);
        struct module *module = jit_store_sampled(store, range.code, 0);
        if (module)
            name_module(module, range.start);
    }
    jit_file_deinit(&file);
    jit_store_destroy(store);
    return 0;
}
