// Each kernel takes about SIZE bytes of stack in its own way, and stores 3 if it has them.

#define ENDS(array, size) (array[0] = 1, array[size - 1] = 2, array[0] + array[size - 1])

void fixed(int *out, int size) {
    volatile char array[SIZE];
    *out = ENDS(array, size);
}

__attribute__((noinline)) static int helper(int size) {
    volatile char array[SIZE];
    return ENDS(array, size);
}

void called(int *out, int size) { *out = helper(size); }

void pointed_to(int *out, int size) {
    int (*volatile function)(int) = helper;
    *out = function(size);
}

// `aligned` needs more alignment than the stack has, as an array of HVX vectors does.
void variable(int *out, int size) {
    _Alignas(128) volatile char aligned[128];
    volatile char array[size];
    aligned[0] = ENDS(array, size);
    *out = aligned[0];
}

void in_loop(int *out, int size) {
    for (; size > 0; size -= 1024) {
        volatile char *array = __builtin_alloca(1000);
        *out = ENDS(array, 1000);
    }
}

void deep(int *out, int size) {
    volatile char array[1000];
    if (size > 1024) {
        deep(out, size - 1024);
    }
    *out = ENDS(array, size % 999 + 2);
}
