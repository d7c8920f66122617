// What the port's files share: Windows' own headers, and its strings, errors and handles.
//
// Every string in Auger is UTF-8. auger.manifest makes that the code page of the C library too, so
// `argv`, `getenv` and `stat` agree. Paths in a profile, and all that os/path.h returns, have
// forward slashes, as in "C:/Users/me".
#pragma once

#include "base/memory.h"

#include <windows.h>

// The caller frees each.
wchar_t *wide_from_utf8(const char *text);
char *utf8_from_wide(const wchar_t *text);
// For opening a file: absolute, and free of the limit of 260 characters. Empty for a path on a
// share that is not allowed.
wchar_t *wide_path(const char *path);
// With forward slashes, and without the prefix \\?\. It allows the path's share.
char *path_from_wide(const wchar_t *path);

// Both take any path. One that is on no network share is always allowed.
void share_allow(const char *path);
bool share_is_allowed(const char *path);

// Sets `errno` from GetLastError, and returns false.
bool fail_with_last_error(void);

// For a local handle, which may be NULL or INVALID_HANDLE_VALUE.
#define AUTO_HANDLE CLEANUP(close_handle_pointee)
void close_handle_pointee(const HANDLE *handle);

// As CreateFile, but others may still write, rename or delete the file. No child inherits it.
// INVALID_HANDLE_VALUE leaves `errno` set.
HANDLE open_shared(const char *path, DWORD access, DWORD disposition, DWORD flags);
// The descriptor takes the handle over. -1 for INVALID_HANDLE_VALUE.
int descriptor_from_handle(HANDLE handle);
HANDLE handle_of_descriptor(int fd);

// The event behind a waker (os/waker.h), or behind what interrupt_catch returns.
HANDLE waker_event(int waker);

// The words as one line that CommandLineToArgvW splits into the same words. The caller frees it.
wchar_t *command_line_from_words(char *const *words);

// A console's code page and modes belong to all of its programs. Auger sets them when it starts and
// restores them when it ends; call these two around a program that must find them as they were.
void console_restore(void);
void console_prepare(void);
