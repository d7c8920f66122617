// The process stays in the C locale, so that numbers are read and written alike everywhere. Other
// locales are only consulted.
#include "os/console.h"

#include "os/file.h"

#include "base/text.h"

#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

bool console_exists(void)
{
    AUTO_CLOSE int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0;
}

bool console_is_terminal(int fd)
{
    return isatty(fd);
}

size_t console_columns(int fd)
{
    struct winsize size = { 0 };
    return isatty(fd) && ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

bool console_is_in_foreground(int fd)
{
    pid_t group = tcgetpgrp(fd);
    return group < 0 || group == getpgrp();
}

bool console_is_utf8(void)
{
    locale_t users = newlocale(LC_CTYPE_MASK, "", NULL);
    if (!users)
        return false;
    bool is_utf8 = text_equal(nl_langinfo_l(CODESET, users), "UTF-8");
    freelocale(users);
    return is_utf8;
}

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

size_t console_character_width(uint32_t code_point)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    locale_t before = uselocale(utf8_locale);
    int width = wcwidth((wchar_t)code_point);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}
