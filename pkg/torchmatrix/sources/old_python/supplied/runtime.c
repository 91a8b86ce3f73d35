/* The one copy, in each module, of what TH.h declares. */
#include <setjmp.h>

static int th_call(const char *operation, th_value *values);
static __thread jmp_buf *th_exit;

/* torch defined this for every extension. */
__attribute__((weak)) struct THCState *state;

static __attribute__((noreturn)) void th_leave(const char *message) {
    if (th_exit) longjmp(*th_exit, 1);
    fprintf(stderr, "%s, in a thread that cannot return to Python\n", message);
    abort();
}

void th_operate(const char *operation, th_value *values) {
    if (th_call(operation, values)) th_leave(operation);
}

void th_error(const char *file, int line, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < sizeof text) snprintf(text + length, sizeof text - length, " at %s:%d", file, line);
    th_value values[2];
    values[1].p = text;
    if (th_exit) th_call("error", values);
    th_leave(text);
}

#define TH_GUARDED(call) \
    jmp_buf here, *outer = th_exit; \
    th_exit = &here; \
    if (!setjmp(here)) call; \
    th_exit = outer

#define TH_GUARDED_VALUE(type, call) \
    type result; \
    memset(&result, 0, sizeof result); \
    TH_GUARDED(result = call); \
    return result
