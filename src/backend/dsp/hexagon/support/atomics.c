// Atomic operations on objects of any size. A kernel's groups take turns on one thread, so plain
// copies are atomic. The names are built into clang, and so are given in assembly.

#define ATOMIC(result, name, ...)                                                                  \
    ROUTINE result any_##name(size_t size, __VA_ARGS__) __asm__("__atomic_" #name);                \
    ROUTINE result any_##name(size_t size, __VA_ARGS__)

ATOMIC(void, load, void *object, void *value, int order) { copy_upwards(value, object, size); }
ATOMIC(void, store, void *object, void *value, int order) { copy_upwards(object, value, size); }
ATOMIC(_Bool, is_lock_free, void *object) { return 1; }

ATOMIC(void, exchange, char *object, char *value, char *old, int order) {
    while (size--) {
        char byte = object[size];
        object[size] = value[size];
        old[size] = byte;
    }
}

ATOMIC(_Bool, compare_exchange, void *object, void *expected, void *value, int pass, int fail) {
    _Bool is_equal = !compare(object, expected, size, 0);
    copy_upwards(is_equal ? object : expected, is_equal ? value : object, size);
    return is_equal;
}
