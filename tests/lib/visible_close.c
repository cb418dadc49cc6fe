// For ThreadSanitizer's build. libuv closes descriptors with syscall(), which the sanitizer does
// not watch, so it takes the next user of that number to be racing with the last.
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 6 };

long plain_syscall(long number, ...) __asm__("__real_syscall");
long watched_syscall(long number, ...) __asm__("__wrap_syscall");

long watched_syscall(long number, ...) {
    long given[MOST_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int at = 0; at < MOST_ARGUMENTS; at++)
        given[at] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_close)
        return close((int)given[0]);
    return plain_syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
