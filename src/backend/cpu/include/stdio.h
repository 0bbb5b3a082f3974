/* The formatted output of <stdio.h>, for a target whose own headers are not installed. */
#pragma once

#include <stddef.h>

int putchar(int), puts(const char *);
int printf(const char *, ...), vprintf(const char *, __builtin_va_list);
int sprintf(char *, const char *, ...), snprintf(char *, size_t, const char *, ...);
int vsnprintf(char *, size_t, const char *, __builtin_va_list);
