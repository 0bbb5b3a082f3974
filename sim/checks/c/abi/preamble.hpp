// Rust's names for types, for the assertions that the header test generates.

#include <cstddef>
#include <cstdint>
#include <type_traits>

// With this, cuda.h declares each versioned symbol under its own name.
#define __CUDA_API_VERSION_INTERNAL

using c_char = char;
using c_int = int;
using c_uint = unsigned;
using c_void = void;
using f32 = float;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using usize = size_t;
using Handle = void *;
template <class T, size_t N> using Array = T[N];

template <class A, class B>
constexpr bool alike = sizeof(A) == sizeof(B) && alignof(A) == alignof(B);
