/* <stdlib.h> and <malloc.h> for a target whose own headers are not installed. */
#ifndef __TGRT_STDLIB_H
#define __TGRT_STDLIB_H

#include <stddef.h>

void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
int abs(int), atoi(const char *), atexit(void (*)(void));
long labs(long), strtol(const char *, char **, int);
long long llabs(long long), strtoll(const char *, char **, int);
double atof(const char *), strtod(const char *, char **);
void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
void *bsearch(const void *, const void *, size_t, size_t, int (*)(const void *, const void *));
__attribute__((noreturn)) void abort(void), exit(int);

#ifdef _WIN32
void *_aligned_malloc(size_t, size_t), _aligned_free(void *);
/* clang's <immintrin.h> uses these names. */
#define __mingw_aligned_malloc _aligned_malloc
#define __mingw_aligned_free _aligned_free
#else
void *aligned_alloc(size_t, size_t);
int posix_memalign(void **, size_t, size_t);
#endif

#endif
