// Other names for routines above: those that -ffast-math calls, and those for `long double`, which
// is a `double`.

#define ALIAS(name, routine) extern __typeof__(routine) name __attribute__((weak, alias(#routine)));

ALIAS(__hexagon_fast_adddf3, __hexagon_adddf3)
ALIAS(__hexagon_fast_subdf3, __hexagon_subdf3)
ALIAS(__hexagon_fast_muldf3, __hexagon_muldf3)
ALIAS(__hexagon_fast_divdf3, __hexagon_divdf3)
ALIAS(__hexagon_fast_divsf3, __hexagon_divsf3)
ALIAS(__hexagon_fast2_sqrtf, __hexagon_sqrtf)
ALIAS(__hexagon_fast2_sqrtdf2, sqrt)
ALIAS(__hexagon_sqrtdf2, sqrt)

#define LONG(name) ALIAS(name##l, name)
LONG(sqrt)
LONG(fma)
LONG(trunc)
LONG(floor)
LONG(ceil)
LONG(round)
LONG(rint)
LONG(nearbyint)
LONG(lround)
LONG(lrint)
LONG(llround)
LONG(llrint)
LONG(fmin)
LONG(fmax)
LONG(fmod)
LONG(ldexp)
LONG(frexp)
