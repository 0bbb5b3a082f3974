// The `half_` and `native_` functions. The specification allows lower accuracy, but these call the
// full-accuracy functions.

//: {KIND:half,native}_{F:cos,exp,exp2,exp10,log,log2,log10,rsqrt,sin,sqrt,tan}
BUILTIN float $KIND_$F(float x) { return $F(x); }
LANEWISE_1($KIND_$F, float, float)

//: {KIND:half,native}_recip
BUILTIN float $KIND_recip(float x) { return 1 / x; }
LANEWISE_1($KIND_recip, float, float)

//: {KIND:half,native}_divide
BUILTIN float $KIND_divide(float x, float y) { return x / y; }
LANEWISE_2($KIND_divide, float, float, float)

//: {KIND:half,native}_powr
BUILTIN float $KIND_powr(float x, float y) { return powr(x, y); }
LANEWISE_2($KIND_powr, float, float, float)
