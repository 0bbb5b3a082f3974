// Pointers and numbers whose types are not spelt plainly.

typedef float real;
typedef real row[2];
typedef row matrix[3];
typedef ushort4 quad;
typedef enum { OFF, ON } mode;
enum colour { RED, GREEN = 1 << 20 };
typedef struct {
    float a;
    int b;
} mixed;

kernel void pointers(global const real *aliased, global float (*rows)[2], global matrix *matrices,
                     global quad *aliased_vectors, global int8 *vectors, constant uint *constants,
                     global enum colour *colours, global mode *modes, global long *longs,
                     global char *chars, global char4 *char_vectors, global void *anything,
                     global mixed *structs) {}

kernel void numbers(global int *out, mode m, real x) { out[0] = m, out[1] = x * 2; }

kernel void increment(global int *x) { x[0] += 1; }
