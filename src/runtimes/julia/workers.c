// Julia's Distributed: which code communicates, and a worker's id. The master tells a worker its
// id only after it has started, so that is read from the worker's memory, in Distributed's image.
#include "base/text.h"
#include "os/clock.h"
#include "runtimes/live.h"
#include "runtimes/runtime.h"

#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)

enum {
    LARGEST_IMAGE = 64 << 20,
    LARGEST_ID = 1 << 24,
    SYMBOL_TEXT_OFFSET = 24,
    MOST_SEARCHES = 50,
    MASTER_ID = 1, // which every process has until it joins a cluster
};

// A process that has mapped the image.
struct member {
    bool is_worker;
    uint64_t image_start, image_size_at;
    uint64_t id_address; // 0 until Julia has loaded the image
    int64_t next_search_ns;
    unsigned searches;
};

static bool was_started_as_worker(struct process_memory memory)
{
    AUTO_VEC buffer words = { 0 };
    memory.target->read_text(memory.target, memory.tid, TARGET_COMMAND_LINE, &words);
    vec_for_each (byte, &words)
        *byte = *byte ? *byte : ' ';
    return strstr(buffer_text(&words), " --worker") != NULL;
}

static void module_mapped(struct live_process *process, struct module *module, uint64_t bias)
{
    const char *path = module_path(module);
    uint64_t data, size;
    if (!strstr(path, "/compiled/") || !strstr(path, "/Distributed/") ||
        !module_find_symbol(module, "jl_system_image_data", false, &data) ||
        !module_find_symbol(module, "jl_system_image_size", false, &size))
        return;
    if (!process->state)
        process->state = xcalloc(1, sizeof(struct member));
    struct member *member = process->state;
    member->is_worker = was_started_as_worker(process->memory);
    member->image_start = data + bias;
    member->image_size_at = size + bias;
}

// 0 where it cannot be read.
static uint64_t word_at(struct process_memory memory, uint64_t address)
{
    uint64_t word = 0;
    return memory_read(memory, address, &word, sizeof word) == sizeof word ? word : 0;
}

// A type begins with its TypeName, and that with its symbol.
static bool is_local_process_type(struct process_memory memory, uint64_t type)
{
    static const char wanted[] = "LocalProcess";
    char text[sizeof wanted] = "";
    uint64_t symbol = word_at(memory, word_at(memory, type));
    memory_read(memory, symbol + SYMBOL_TEXT_OFFSET, text, sizeof text);
    return memcmp(text, wanted, sizeof wanted) == 0;
}

// The one LocalProcess object follows its type tag: id, address string, port, cookie string.
static uint64_t find_id(struct process_memory memory, uint64_t start, size_t size)
{
    size = MIN(size, LARGEST_IMAGE);
    AUTO_FREE uint64_t *words = xmalloc(size);
    size_t count = memory_read(memory, start, words, size) / sizeof *words;
    uint64_t rejected = 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t type = words[i - 1] & ~UINT64_C(15), address = start + i * sizeof *words;
        bool is_tag = (words[i - 1] & 3) && type - start < size && address % 16 == 0;
        if (!is_tag || words[i] - 1 >= LARGEST_ID || type == rejected)
            continue;
        if (is_local_process_type(memory, type))
            return address;
        rejected = type;
    }
    return 0;
}

static bool late_rank(struct live_process *process, int64_t time_ns, struct late_rank *found)
{
    struct member *member = process->state;
    const struct member *parent = process->parent_state;
    if (!member->is_worker)
        return false;
    if (!member->id_address && time_ns >= member->next_search_ns &&
        member->searches < MOST_SEARCHES) {
        member->searches++;
        member->next_search_ns = time_ns + SEARCH_INTERVAL_NS;
        member->id_address = find_id(process->memory, member->image_start,
                                     word_at(process->memory, member->image_size_at));
    }
    *found = (struct late_rank){
        .rank = member->id_address ? word_at(process->memory, member->id_address) : 0,
        .ranks_parent = parent && !parent->is_worker,
        .parent_rank = MASTER_ID,
    };
    return found->rank > MASTER_ID;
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
    // A remote call to the caller's own process runs its work below `remotecall_fetch`.
    if (text_equal(frame->name, "run_work_thunk") && strstr(frame->file, "Distributed/src/"))
        return (struct activity){ CATEGORY_USER, REACH_NATIVE, true };
    bool communicates =
        strstr(frame->file, "Serialization/src/")
            ? name_matches_any(frame->name,
                               (const char *const[]){ "serialize*", "deserialize*", NULL })
            : strstr(frame->file, "Distributed/src/") && name_matches_any(frame->name, messaging);
    return communicates ? (struct activity){ CATEGORY_COMMUNICATION, REACH_ALL, false }
                        : (struct activity){ 0 };
}

static const struct live_runtime live = { .module_mapped = module_mapped,
                                          .forget = free,
                                          .late_rank = late_rank };

const struct runtime distributed_runtime = { .live = &live, .activity = distributed_activity };
