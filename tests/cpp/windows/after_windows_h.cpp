// tgrt.hpp must compile after windows.h, with the macros that MSVC's programs get from it.
#include <windows.h>

// MinGW's C++ library cannot be included once `min` and `max` are macros. Microsoft's can.
#include <bits/stdc++.h>
#undef min
#undef max
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define small char

#include <tgrt.hpp>
