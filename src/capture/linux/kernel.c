#include "capture/linux/kernel.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

int64_t kernel_tick_ns(void)
{
    struct timespec step = { 0 };
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    // A kernel that is emulated may claim any precision.
    return step.tv_nsec >= NS_PER_MS / 2 ? step.tv_nsec : 10 * NS_PER_MS;
}

bool kernel_setting(const char *name, int64_t *value)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
    AUTO_VEC buffer content = { 0 };
    if (!file_read(path, 4096, &content))
        return false;
    char *text = buffer_text(&content);
    return text_parse_i64(strsep(&text, "\n"), value);
}
