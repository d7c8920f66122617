#include "os/path.h"

#include "base/text.h"
#include "os/file.h"
#include "os/system.h"
#include "os/windows/win32.h"

#include <errno.h>
#include <inttypes.h>

enum {
    LONGEST_PATH = 32768
};

static char *path_of_handle(HANDLE file)
{
    AUTO_FREE wchar_t *path = xcalloc(LONGEST_PATH, sizeof *path);
    if (GetFinalPathNameByHandleW(file, path, LONGEST_PATH, 0))
        return path_from_wide(path);
    fail_with_last_error();
    return NULL;
}

char *path_real(const char *path)
{
    AUTO_HANDLE HANDLE file =
        open_shared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    return file == INVALID_HANDLE_VALUE ? NULL : path_of_handle(file);
}

char *path_of_descriptor(int fd)
{
    return path_of_handle(handle_of_descriptor(fd));
}

char *path_of_own_program(void)
{
    AUTO_FREE wchar_t *path = xcalloc(LONGEST_PATH, sizeof *path);
    GetModuleFileNameW(NULL, path, LONGEST_PATH);
    return path_from_wide(path);
}

char *path_with_slashes(const char *path)
{
    AUTO_FREE wchar_t *wide = wide_from_utf8(path);
    return path_from_wide(wide);
}

char *path_of_home(void)
{
    return getenv("USERPROFILE") ? path_with_slashes(getenv("USERPROFILE")) : NULL;
}

void path_split_list(const char *list, string_vec *paths)
{
    while (list && *list) {
        size_t length = strcspn(list, ";");
        size_t quotes = length >= 2 && list[0] == '"' && list[length - 1] == '"';
        AUTO_FREE char *item = xstrndup(list + quotes, length - 2 * quotes);
        if (*item)
            vec_push(paths, path_with_slashes(item));
        list += length + (list[length] == ';');
    }
}

// Windows' own matching would also try each file's short name, where "*.pb" finds "a.pbx".
static bool name_matches(const wchar_t *name, const wchar_t *pattern)
{
    for (const wchar_t *after_star = NULL, *retry = NULL; *name;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == '?' ||
                   CompareStringOrdinal(name, 1, pattern, 1, TRUE) == CSTR_EQUAL) {
            name++;
            pattern++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[wcsspn(pattern, L"*")];
}

// `folder` is empty, or ends where a name can follow.
static void list_matches(const char *folder, const char *pattern, string_vec *names)
{
    AUTO_FREE char *everything = xasprintf("%s*", folder);
    AUTO_FREE wchar_t *query = wide_path(everything), *wanted = wide_from_utf8(pattern);
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(query, &entry);
    if (search == INVALID_HANDLE_VALUE)
        return;
    do {
        const wchar_t *name = entry.cFileName;
        if (wcscmp(name, L".") != 0 && wcscmp(name, L"..") != 0 && name_matches(name, wanted))
            vec_push(names, utf8_from_wide(name));
    } while (FindNextFileW(search, &entry));
    FindClose(search);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

// The first `settled` bytes hold no wildcard.
static void expand(const char *pattern, size_t settled, string_vec *paths)
{
    const char *start = strpbrk(pattern + settled, "*?");
    struct file_info info;
    if (!start) {
        if (file_get_info(pattern, &info))
            vec_push(paths, xstrdup(pattern));
        return;
    }
    while (start > pattern && !strchr("/:", start[-1]))
        start--;
    size_t length = strcspn(start, "/");
    AUTO_FREE char *folder = xstrndup(pattern, (size_t)(start - pattern));
    AUTO_FREE char *component = xstrndup(start, length);
    CLEANUP(string_vec_free) string_vec names = { 0 };
    list_matches(folder, component, &names);
    vec_sort(&names, compare_names);
    vec_for_each (name, &names) {
        AUTO_FREE char *next = xasprintf("%s%s%s", folder, *name, start + length);
        if (**name != '.' || *component == '.')
            expand(next, strlen(folder) + strlen(*name), paths);
    }
}

void path_expand_pattern(const char *pattern, string_vec *paths)
{
    AUTO_FREE char *plain = path_with_slashes(pattern);
    expand(plain, 0, paths);
}

void path_add_operand(const char *operand, string_vec *paths)
{
    size_t before = paths->len;
    if (strpbrk(operand, "*?"))
        path_expand_pattern(operand, paths);
    if (paths->len == before)
        vec_push(paths, path_with_slashes(operand));
}

bool path_make_folder(const char *path)
{
    // The first part of "C:/a", "//host/a" or "//host/share/a" is there, and cannot be made.
    const char *share = text_starts_with(path, "//") ? strchr(path + 2, '/') : NULL;
    if (text_ends_with(path, ":") ||
        (text_starts_with(path, "//") && !(share && strchr(share + 1, '/')))) {
        errno = EEXIST;
        return false;
    }
    AUTO_FREE wchar_t *wide = wide_path(path);
    return CreateDirectoryW(wide, NULL) || fail_with_last_error();
}

// Each user has a folder for temporary files, closed to others.
char *path_make_temporary_folder(const char *prefix)
{
    wchar_t place[MAX_PATH + 2] = L"";
    GetTempPathW(ARRAY_LEN(place), place);
    AUTO_FREE char *folder = path_from_wide(place);
    uint64_t unique = 0;
    system_random_bytes(&unique, sizeof unique);
    AUTO_FREE char *path = xasprintf("%s%s%016" PRIx64, folder, prefix, unique);
    return path_make_folder(path) ? xstrdup(path) : NULL;
}

void path_remove_tree(const char *path)
{
    AUTO_FREE wchar_t *wide = wide_path(path);
    DWORD attributes = GetFileAttributesW(wide);
    if (!(attributes & FILE_ATTRIBUTE_DIRECTORY)) {
        DeleteFileW(wide);
        return;
    }
    AUTO_FREE char *folder = xasprintf("%s/", path);
    CLEANUP(string_vec_free) string_vec names = { 0 };
    if (!(attributes & FILE_ATTRIBUTE_REPARSE_POINT))
        list_matches(folder, "*", &names);
    vec_for_each (name, &names) {
        AUTO_FREE char *inner = xasprintf("%s%s", folder, *name);
        path_remove_tree(inner);
    }
    RemoveDirectoryW(wide);
}
