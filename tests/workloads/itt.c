// Programs with known answers, instrumented with Intel's own library and headers.
#define INTEL_ITTNOTIFY_API_PRIVATE
#include "burn.h"

#include <ittnotify.h>
#include <jitprofiling.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static __itt_domain *domain;

static SEPARATE void shared_work(double seconds)
{
    burn_seconds(seconds);
}

static SEPARATE void unwanted(double seconds)
{
    burn_seconds(seconds);
}

static __itt_string_handle *text(const char *name)
{
    return __itt_string_handle_create(name);
}

static __itt_id id(unsigned long long number)
{
    return (__itt_id){ number, 0, 0 };
}

static void work_in(__itt_domain *in, __itt_string_handle *name, double seconds)
{
    __itt_task_begin(in, __itt_null, __itt_null, name);
    shared_work(seconds);
    __itt_task_end(in);
}

static void *helper(void *unused)
{
    __itt_thread_set_name("a helper with a long name");
    shared_work(0.1);
    __itt_task_end_overlapped(domain, id(7));
    return unused;
}

static void overlap(void)
{
    __itt_task_begin_overlapped(domain, id(0), __itt_null, text("first"));
    shared_work(0.1);
    __itt_task_begin_overlapped(domain, id(1), __itt_null, text("second"));
    __itt_task_end_overlapped(domain, id(0));
    shared_work(0.1);
    __itt_task_end_overlapped(domain, id(1));

    pthread_t thread;
    __itt_region_begin(domain, id(7), __itt_null, text("everyone"));
    __itt_task_begin_overlapped(domain, id(7), __itt_null, text("handed over"));
    pthread_create(&thread, NULL, helper, NULL);
    pthread_join(thread, NULL);
    __itt_region_end(domain, id(7));
}

static void annotate(__itt_counter early)
{
    __itt_event span = __itt_event_create("span and more", 4);
    __itt_event instant = __itt_event_create("instant", 7);
    __itt_domain *frames = __itt_domain_create("frames");
    for (int i = 0; i < 3; i++) {
        __itt_frame_end_v3(frames, NULL);
        __itt_frame_begin_v3(frames, NULL);
        __itt_event_start(span);
        __itt_event_start(instant);
        __itt_event_end(span);
        __itt_marker(domain, __itt_null, text("marker"), __itt_scope_track);
    }
    __itt_frame_end_v3(frames, NULL);
    __itt_timestamp start = __itt_get_timestamp();
    __itt_frame_submit_v3(frames, NULL, start, __itt_get_timestamp());

    __itt_counter_set_value(early, &(float){ 2.5F });
    __itt_counter items = __itt_counter_create("items", "domain");
    __itt_counter_inc(items);
    __itt_counter_inc_delta(items, 10);
    __itt_counter_dec_delta(items, 3);
    __itt_counter_dec(items);
    __itt_counter_set_value(__itt_counter_create_typed("signed", NULL, __itt_metadata_s16),
                            &(short){ -4 });
    __itt_counter_set_value(__itt_counter_create("untyped", NULL), &(double){ 0.25 });
    __itt_counter_inc_delta_v3(domain, text("named"), 5);
    __itt_counter_destroy(items);
}

static void call_unsupported(void)
{
    int object = 0;
    __itt_sync_create(&object, "lock", "name", 0);
    __itt_sync_acquired(&object);
    __itt_id_create(domain, id(9));
    __itt_metadata_add(domain, id(9), text("key"), __itt_metadata_s32, 1, &object);
    __itt_relation_add(domain, id(9), __itt_relation_is_child_of, id(8));
    __itt_heap_allocate_begin(__itt_heap_function_create("heap", "domain"), 8, 0);
    __itt_histogram_submit(
        __itt_histogram_create(domain, "histogram", __itt_metadata_s32, __itt_metadata_s32), 1,
        &object, &object);
    __itt_set_track(__itt_track_create(NULL, text("track"), __itt_track_type_normal));
    __itt_task_begin_ex(domain, NULL, 0, __itt_null, __itt_null, text("own clock"));
    __itt_task_end_ex(domain, NULL, 0);
    __itt_stack_callee_enter(__itt_stack_caller_create());
    __itt_suppress_push(1);
    __itt_suppress_pop();
    __itt_counter_inc(NULL);
    __itt_event_start(123456789);
    __itt_thread_set_name(NULL);
    __itt_pause_scoped(__itt_collection_scope_offload);
}

static void tasks(void)
{
    // These are made before the collector is loaded.
    __itt_string_handle *three = text("three");
    __itt_counter early = __itt_counter_create_typed("early", "domain", __itt_metadata_float);
    __itt_domain *disabled = __itt_domain_create("disabled");
    if (disabled)
        disabled->flags = 0;

    unwanted(0.1);
    __itt_resume();
    call_unsupported();
    for (int i = 0; i < 10; i++) {
        work_in(domain, three, 0.03);
        work_in(__itt_domain_create("made later"), text("one"), 0.01);
    }
    work_in(__itt_domain_create("disabled"), text("never"), 0);
    overlap();
    annotate(early);
    __itt_pause();
    unwanted(0.1);
}

static void detach(void)
{
    shared_work(0.1);
    __itt_detach();
    unwanted(0.1);
    __itt_resume();
    unwanted(0.1);
}

enum {
    LOOP_START = 4,
    LOOP_END = 9,
    CODE_SIZE = 11
};

static SEPARATE void run_code(void (*code)(long))
{
    for (double end = thread_cpu_seconds() + 0.1; thread_cpu_seconds() < end;)
        code(1000000);
}

static void jit(void)
{
    // push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret
    static const unsigned char countdown[CODE_SIZE] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                                        0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, countdown, sizeof countdown);
    printf("active: %d\n", iJIT_IsProfilingActive());

    LineNumberInfo lines[] = { { LOOP_START, 10 }, { LOOP_END, 11 }, { CODE_SIZE, 12 } };
    iJIT_Method_Load plain = { .method_id = iJIT_GetNewMethodID(),
                               .method_name = "plain",
                               .method_load_address = code,
                               .method_size = CODE_SIZE,
                               .line_number_size = 3,
                               .line_number_table = lines,
                               .source_file_name = "plain.toy" };
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &plain);
    __itt_resume();
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_UPDATE,
                     &(iJIT_Method_Load){ .method_id = plain.method_id,
                                          .method_load_address = code + 1,
                                          .method_size = 2 });
    run_code((void (*)(long))code);

    // The same memory, now with two levels of inlining, the inner announced first.
    iJIT_Method_Load_V2 outer = { iJIT_GetNewMethodID(), "outer", code, CODE_SIZE, 3, lines, NULL,
                                  "outer.toy",           "toy" };
    unsigned middle_id = iJIT_GetNewMethodID();
    iJIT_Method_Inline_Load inlined[] = {
        { iJIT_GetNewMethodID(), middle_id, "inner", code + LOOP_START, LOOP_END - LOOP_START, 1,
          &(LineNumberInfo){ LOOP_END - LOOP_START, 31 }, NULL, "inner.toy" },
        { middle_id, outer.method_id, "middle", code + LOOP_START, LOOP_END - LOOP_START, 1,
          &(LineNumberInfo){ LOOP_END - LOOP_START, 21 }, NULL, "middle.toy" },
    };
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2, &outer);
    for (int i = 0; i < 2; i++)
        iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED, &inlined[i]);
    run_code((void (*)(long))code);

    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_UNLOAD_START, &outer.method_id);
    run_code((void (*)(long))code);

    iJIT_Method_Load_V3 bare = { .method_id = iJIT_GetNewMethodID(),
                                 .method_name = "bare",
                                 .method_load_address = code,
                                 .method_size = CODE_SIZE };
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V3, &bare);
    run_code((void (*)(long))code);
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &(iJIT_Method_Load){ .method_id = 5 });
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_SHUTDOWN, NULL);
}

int main(int argc, char **argv)
{
    domain = __itt_domain_create("made early");
    if (argc == 2 && strcmp(argv[1], "tasks") == 0)
        tasks();
    if (argc == 2 && strcmp(argv[1], "detach") == 0)
        detach();
    if (argc == 2 && strcmp(argv[1], "jit") == 0)
        jit();
    return 0;
}
