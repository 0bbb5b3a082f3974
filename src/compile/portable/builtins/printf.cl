// The device's half of `printf`. printf.rs turns each call into a call of `__printf_append`, which
// appends a record to the launch's buffer. backend/printing formats the records, and
// docs/reference/formats.md specifies them.

//: printf
typedef struct {
    uint used, lost, capacity;
} __print_header;

// An argument, which is `tag & ~IS_STRING` bytes long. Only a string's value is read here.
typedef struct __attribute__((packed)) {
    uint tag;
    ulong address;
} __print_argument;
#define IS_STRING 0x80000000u

// Copies a string and its terminator to `to + at`, unless `to` is null. Returns where it ends.
static uint __print_string(global char *to, uint at, constant char *string) {
    char c;
    do {
        c = string ? *string++ : 0;
        if (to)
            to[at] = c;
        at++;
    } while (c);
    return at;
}

// As `__print_string`, for the format and then for the string of each of its `%s`.
static __attribute__((noinline)) uint __print_strings(global char *to, uint at,
                                                      constant char *format,
                                                      private const char *arguments, uint size) {
    at = __print_string(to, at, format);
    bool is_in_conversion = false;
    for (uint next = 0; *format && next < size; format++) {
        char c = *format;
        if (!is_in_conversion) {
            is_in_conversion = c == '%';
        } else if (!((c >= '0' && c <= '9') || c == '-' || c == '+' || c == ' ' || c == '#' ||
                     c == '.' || c == 'v' || c == 'h' || c == 'l' || c == 'z')) {
            is_in_conversion = false;
          private
            const __print_argument *argument = (private const void *)(arguments + next);
            if (c == 's' && (argument->tag & IS_STRING))
                at = __print_string(to, at, (constant char *)(size_t)argument->address);
            if (c != '%')
                next += sizeof argument->tag + (argument->tag & ~IS_STRING);
        }
    }
    return at;
}

__attribute__((noinline)) int __printf_append(ulong buffer, constant char *format,
                                              private const char *arguments, uint size) {
    if (!format)
        return -1;
    volatile global __print_header *header = (global __print_header *)(size_t)buffer;
    uint length = (__print_strings(0, 8 + size, format, arguments, size) + 3) & ~3u;
    uint capacity = header->capacity, start = header->used;
    // Once the buffer is full, `used` stops growing, so that it cannot wrap around.
    if (start < capacity)
        start = atomic_add(&header->used, length);
    global uint *record = (global uint *)(header + 1) + min(start, capacity) / 4;
    if (start >= capacity || length > capacity - start) {
        if (start < capacity)
            record[0] = 0;
        atomic_inc(&header->lost);
        return -1;
    }
    record[0] = length;
    record[1] = size;
    global char *bytes = (global char *)record;
    for (uint i = 0; i < size; i++)
        bytes[8 + i] = arguments[i];
    __print_strings(bytes, 8 + size, format, arguments, size);
    return 0;
}
