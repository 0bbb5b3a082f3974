// Kernels that call printf. test_printf.py has the output that they must give.

constant char NAMED[] = "named";

int say(constant char *format, int value) { return printf(format, value); }

kernel void formats(global int *status, int one) {
    *status = printf("plain 100%%\n");
    printf("%hhd %hhu %hd %hu %d %lu %ld\n", (char)-1, -one, (short)-2, -one, INT_MIN, ULONG_MAX,
           LONG_MIN);
    printf("%c%3c|%-3c|%s|%8s|%-6.3s|%.0s|\n", 'a', 'b', 'c', "", NAMED, "literal", "x");
    printf("%s %d %s\n", one ? "yes" : "no", (int)get_global_id(0), one ? "%d" : NAMED);
    printf("%p %p\n", (global void *)(size_t)(0x1230 * one), (global void *)0);
    printf("%v2hhd %v3hhx %v4hhu %v2hd %v3hd\n", (char2)(-1, 2), (uchar3)(10, 11, 12),
           (uchar4)(1, 2, 3, 255), (short2)(-3, 4), (short3)(5, 6, -7));
    printf("%v2hld %+03v3hli %#v8hlx %v2ld\n", (int2)(1, -2), (int3)(3, 4, 5),
           (uint8)(0, 1, 2, 3, 4, 5, 6, 255), (long2)(LONG_MAX, -one));
    printf("%.1v2hlf %5.2v4hlf %v3lg %v4hg\n", (float2)(1, 2), (float4)(1, -2.5f, 3, 4),
           (double3)(1e100, 0.5, 3), (ushort4)(0x3e00, 0xb400, 1, 0x7c00));
    printf("%v16lg %d %v16hlg %s\n", (double16)((double8)one, (double8)2), 7,
           (float16)((float8)3, (float8)4), "end");
    printf("%v4d %v2f %g %g\n", (int4)(1, 2, 3, 4), (float2)(5, 6), 0.1f, 0.5);
    say(one ? "chosen %d\n" : "other %d\n", 5);
}

kernel void mistakes(global int *status, int one) {
    printf("%d %d %s|\n", one);
    printf("%s %s %s|\n", one, (constant char *)0, "next");
    printf("%n %y %v5hld %v16ld %99999999999d %.5000f %1.2.3d %d|\n", status, 1, 2, (int2)3, 4, 5.0,
           6, 7);
    printf("%d|\n%-", 1, 2, 3);
    *status = printf((constant char *)0);
}

// The format is chosen at run time, so that one kernel can be compared with the C library.
kernel void one_number(constant char *formats, global const ulong *bits, int is_float) {
    size_t i = get_global_id(0);
    if (is_float)
        printf(formats + 32 * i, (int)i, as_double(bits[i]));
    else
        printf(formats + 32 * i, (int)i, bits[i]);
}

kernel void each_item(int round) {
    local int ids[16];
    ids[get_local_id(0)] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    int other = ids[get_local_size(0) - 1 - get_local_id(0)];
    if (other % 3)
        printf("round %d item %d of %s\n", round, other, other % 2 ? "odd" : "even");
}

kernel void flood(global int *statuses, constant char *text) {
    statuses[get_global_id(0)] = printf("%.1s\n", text);
}
