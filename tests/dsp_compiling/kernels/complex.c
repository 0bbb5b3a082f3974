// The product and the quotient of a + bi and c + di, in both widths.

void both(double *out, double a, double b, double c, double d) {
    _Complex double x = __builtin_complex(a, b), y = __builtin_complex(c, d);
    _Complex double results[] = {x * y, x / y, (_Complex float)x * (_Complex float)y,
                                 (_Complex float)x / (_Complex float)y};
    __builtin_memcpy(out, results, sizeof results);
}
