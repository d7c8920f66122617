#include "runtimes/julia/workers.h"

#include "base/text.h"
#include "runtimes/runtime.h"

enum {
    LARGEST_IMAGE = 64 << 20,
    LARGEST_ID = 1 << 24,
    SYMBOL_TEXT_OFFSET = 24,
};

bool julia_is_distributed_image(const char *path)
{
    return strstr(path, "/compiled/") && strstr(path, "/Distributed/");
}

bool julia_is_worker_command(const char *command)
{
    return strstr(command, " --worker") != NULL;
}

// A type begins with its TypeName, and that with its symbol.
static bool type_is_named(memory_reader *read, uint32_t pid, uint64_t type, const char *wanted)
{
    uint64_t type_name = 0, symbol = 0;
    char text[32] = "";
    read(pid, type, &type_name, sizeof type_name);
    read(pid, type_name, &symbol, sizeof symbol);
    read(pid, symbol + SYMBOL_TEXT_OFFSET, text, strlen(wanted) + 1);
    return text_equal(text, wanted);
}

// The one LocalProcess object follows its type tag: id, address string, port, cookie string.
uint64_t julia_find_worker_id(memory_reader *read, uint32_t pid, uint64_t start, size_t size)
{
    size = MIN(size, LARGEST_IMAGE);
    AUTO_FREE uint64_t *words = xmalloc(size);
    size_t count = read(pid, start, words, size) / sizeof *words;
    uint64_t rejected = 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t type = words[i - 1] & ~UINT64_C(15), address = start + i * sizeof *words;
        bool is_tag = (words[i - 1] & 3) && type - start < size && address % 16 == 0;
        if (!is_tag || words[i] - 1 >= LARGEST_ID || type == rejected)
            continue;
        if (type_is_named(read, pid, type, "LocalProcess"))
            return address;
        rejected = type;
    }
    return 0;
}

static struct activity distributed_activity(const struct frame_identity *frame)
{
    // The functions that run the user's work on a worker are not among these.
    static const char *const messaging[] = {
        "send_msg*", "deserialize_msg", "deserialize_hdr_raw",  "serialize_msg", "remotecall*",
        "remote_do", "deliver_result",  "message_handler_loop", "call_on_owner", NULL
    };
    if (frame->origin != ORIGIN_MANAGED)
        return (struct activity){ 0 };
    bool communicates =
        strstr(frame->file, "Serialization/src/")
            ? name_matches_any(frame->name,
                               (const char *const[]){ "serialize*", "deserialize*", NULL })
            : strstr(frame->file, "Distributed/src/") && name_matches_any(frame->name, messaging);
    return communicates ? (struct activity){ CATEGORY_COMMUNICATION, REACH_ALL, false }
                        : (struct activity){ 0 };
}

const struct runtime distributed_runtime = { .activity = distributed_activity };
