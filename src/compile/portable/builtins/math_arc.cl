// The inverse trigonometric functions.

//: __angle
// The polynomials are (atan(t) / t - 1) / t^2, for t^2 <= 1.
BUILTIN float __atan_small(float t) {
    float z = t * t;
    return __mad(t * z,
                 EVEN_ODD(z, (-0.3333333f, -0.14278568f, -0.0865688f, -0.03587154f, -0.0023869972f),
                          (0.1999974f, 0.110337645f, 0.06250169f, 0.013507771f)),
                 t);
}
BUILTIN double __atan_small(double t) {
    double z = t * t;
    double series =
        HORNER(z, -0.3333333333333333, 0.19999999999999554, -0.14285714285648404,
               0.11111111107234799, -0.09090908969557403, 0.07692305354678655, -0.06666636435777692,
               0.05882074956371294, -0.05261265735709454, 0.04752086773576656, -0.04308119655330471,
               HORNER(z, 0.03872640214042632, -0.033750132001619734, 0.027567942297344678,
                      -0.020238706986393514, 0.012756172907694298, -0.006575683344151699,
                      0.002622977891906089, -0.0007518472526973822, 0.0001368724853148122,
                      -1.1832505417555692e-05));
    return __mad(t * z, series, t);
}

// The angle of the point (x, y), from the nearest axis.
#define POINT_ANGLE(T)                                                                             \
    BUILTIN T __angle(T y, T x) {                                                                  \
        T across = __abs(x), up = __abs(y);                                                        \
        bool is_steep = up > across;                                                               \
        T slope = (is_steep ? across : up) / (is_steep ? up : across);                             \
        T small = __atan_small(up != across ? slope : up == 0 ? 0 : 1);                            \
        T axis = is_steep ? (T)M_PI_2 : __is_negative(x) ? (T)M_PI : 0;                            \
        T size = axis + (is_steep == __is_negative(x) ? small : -small);                           \
        return x != x || y != y ? NAN : __copysign(size, y);                                       \
    }
POINT_ANGLE(float)
POINT_ANGLE(double)

//: atan2
BUILTIN float atan2(float y, float x) { return __angle(y, x); }
BUILTIN double atan2(double y, double x) { return __angle(y, x); }
REAL_2(atan2)

//: atan
BUILTIN float atan(float x) { return __angle(x, 1.0f); }
BUILTIN double atan(double x) { return __angle(x, 1.0); }
REAL_1(atan)

//: __other_side
// sqrt(1 - x^2), with nothing lost near 1.
BUILTIN double __other_side(double x) {
    return __builtin_sqrt(__abs(x) < 0.5 ? __mad(x, -x, 1.0) : (1 - x) * (1 + x));
}

//: __asin_part
// asin |x| if |x| < 0.5, and otherwise acos(|x|) / 2. The polynomial is (asin(s) / s - 1) / s^2.
BUILTIN float __asin_part(float x) {
    bool is_small = __abs(x) < 0.5f;
    float z = is_small ? x * x : __mad(__abs(x), -0.5f, 0.5f), root = __builtin_sqrtf(z);
    float s = is_small ? __abs(x) : root;
    return __mad(s * z,
                 HORNER(z, 0.16666752f, 0.074953094f, 0.04546915f, 0.024184778f, 0.042158306f), s);
}

//: asin
BUILTIN float asin(float x) {
    float part = __asin_part(x);
    return __copysign(__abs(x) < 0.5f ? part : __mad(part, -2.0f, M_PI_2_F), x);
}
BUILTIN double asin(double x) { return __angle(x, __other_side(x)); }
REAL_1(asin)

//: acos
BUILTIN float acos(float x) {
    float part = __copysign(__asin_part(x), x);
    return __abs(x) < 0.5f ? M_PI_2_F - part : __mad(part, 2.0f, x < 0 ? M_PI_F : 0);
}
BUILTIN double acos(double x) { return __angle(__other_side(x), x); }
REAL_1(acos)

//: {F:asin,acos,atan}pi
BUILTIN double $Fpi(double x) { return $F(x) / M_PI; }
VIA_DOUBLE($Fpi)

//: atan2pi
BUILTIN double atan2pi(double y, double x) { return __angle(y, x) / M_PI; }
BUILTIN float atan2pi(float y, float x) { return atan2pi((double)y, (double)x); }
REAL_2(atan2pi)
