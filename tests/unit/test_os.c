#include "unit.h"

#include "os/clock.h"
#include "os/file.h"
#include "os/linux/proc.h"
#include "os/mapped_file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

TEST(maps_lines_keep_spaces_in_paths)
{
    struct maps_entry entry;
    assert_true(maps_entry_parse("1000-3000 r-xp 00002000 fe:01 77   /a b/c.so", &entry));
    assert_string_equal(entry.path, "/a b/c.so");
    assert_int_equal(entry.file_offset, 0x2000);
    assert_true(entry.executable);
    assert_true(maps_entry_parse("1000-3000 rw-p 00000000 00:00 0", &entry));
    assert_string_equal(entry.path, "");
    assert_false(maps_entry_parse("1000-3000 rw-p", &entry));
}

TEST(a_status_is_parsed_whatever_the_name)
{
    struct proc_status status;
    assert_true(proc_parse_status("Name:\ta\\nPPid:\t9 )\nState:\tZ (zombie)\nTgid:\t40\nPid:\t41\n"
                                  "PPid:\t7\nUid:\t5\t5\t5\t5\nGid:\t5\t0\t0\t0\n"
                                  "NSpid:\t41\t12\t2\nThreads:\t3\n",
                                  &status));
    assert_string_equal(status.name, "a\\nPPid:\t9 )");
    assert_int_equal(status.state, 'Z');
    assert_int_equal(status.pid, 40);
    assert_int_equal(status.parent_pid, 7);
    assert_int_equal(status.innermost_tid, 2);
    assert_int_equal(status.thread_count, 3);
    assert_true(status.is_privileged);

    assert_true(proc_parse_status("Name:\t\nState:\tS\nPid:\t41\nUid:\t5\t5\n", &status));
    assert_int_equal(status.innermost_tid, 41);
    assert_false(status.is_privileged);
    assert_false(proc_parse_status("Name:\ta\nState:\tX (dead)\n", &status));
    assert_false(proc_parse_status("", &status));

    assert_true(proc_read_status((uint32_t)getpid(), &status));
    assert_int_equal(status.parent_pid, getppid());
}

static void *read_last_byte(void *file)
{
    const struct mapped_file *mapped = file;
    return (void *)(uintptr_t)mapped->data[mapped->size - 1];
}

TEST(a_started_thread_survives_a_truncated_file)
{
    enum {
        SIZE = 1 << 20 // too large to be copied
    };
    AUTO_CLOSE int fd = memfd_create("binary", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, "x", 1, SIZE - 1), 1);
    struct mapped_file file;
    assert_true(mapped_file_init(&file, fd));
    assert_int_equal(file.data[SIZE - 1], 'x');
    assert_int_equal(ftruncate(fd, 0), 0);
    void *byte = &file;
    pthread_join(thread_start("reader", read_last_byte, &file), &byte);
    assert_null(byte);
    assert_true(mapped_file_changed(&file, ""));
    mapped_file_deinit(&file);
}

static bool is_in_page_tables(const void *address)
{
    AUTO_CLOSE int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t entry, page = (uintptr_t)address / (uintptr_t)getpagesize();
    assert_int_equal(pread(fd, &entry, sizeof entry, (off_t)(page * sizeof entry)), sizeof entry);
    return entry >> 63;
}

TEST(trimming_gives_back_pages_and_keeps_their_bytes)
{
    enum {
        SIZE = 1 << 20
    };
    AUTO_CLOSE int fd = memfd_create("binary", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, "x", 1, SIZE - 1), 1);
    struct mapped_file file, closed;
    assert_true(mapped_file_init(&file, fd));
    assert_true(mapped_file_init(&closed, fd));
    mapped_file_deinit(&closed);
    const uint8_t *last = &file.data[SIZE - 1];
    assert_int_equal(*last, 'x');
    mapped_files_trim(1 << 30);
    assert_true(is_in_page_tables(last));
    mapped_files_trim(0);
    assert_false(is_in_page_tables(last));
    assert_int_equal(*last, 'x');
    assert_false(mapped_file_changed(&file, ""));
    mapped_file_deinit(&file);
}

TEST(a_program_gets_its_input_and_gives_its_output_and_status)
{
    struct spawn_request request = { .command =
                                         (char *[]){ "sh", "-c", "cat; echo b >&2; exit 3", NULL },
                                     .input = { (const uint8_t *)"a", 1 },
                                     .timeout_ns = 600 * NS_PER_S };
    AUTO_VEC buffer output = { 0 };
    struct spawn_outcome outcome;
    assert_true(spawn_and_wait(&request, &output, &outcome));
    request.keep_errors = true;
    assert_true(spawn_and_wait(&request, &output, &outcome));
    assert_string_equal(buffer_text(&output), "aab\n");
    assert_int_equal(outcome.status, 3);
    assert_false(outcome.timed_out);

    request = (struct spawn_request){ .command = (char *[]){ "sleep", "600", NULL } };
    assert_true(spawn_and_wait(&request, &output, &outcome));
    assert_true(outcome.timed_out);

    request.command = (char *[]){ "/no/such/program", NULL };
    assert_false(spawn_and_wait(&request, &output, &outcome));
    assert_int_equal(errno, ENOENT);
}

TEST(a_descriptor_has_its_name_even_if_no_path_leads_there)
{
    AUTO_CLOSE int fd = memfd_create("libjulia-internal.so", MFD_CLOEXEC);
    AUTO_FREE char *path = path_of_descriptor(fd);
    assert_string_equal(path, "/memfd:libjulia-internal.so (deleted)");
}

TEST(a_path_list_loses_its_empty_items)
{
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    path_split_list(NULL, &paths);
    path_split_list(":/a b::c:", &paths);
    assert_int_equal(paths.len, 2);
    assert_string_equal(paths.items[0], "/a b");
    assert_string_equal(paths.items[1], "c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_lines_keep_spaces_in_paths),
        cmocka_unit_test(a_status_is_parsed_whatever_the_name),
        cmocka_unit_test(a_started_thread_survives_a_truncated_file),
        cmocka_unit_test(trimming_gives_back_pages_and_keeps_their_bytes),
        cmocka_unit_test(a_program_gets_its_input_and_gives_its_output_and_status),
        cmocka_unit_test(a_descriptor_has_its_name_even_if_no_path_leads_there),
        cmocka_unit_test(a_path_list_loses_its_empty_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
