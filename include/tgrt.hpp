// libtgrt for C++17: move-only classes that own tgrt.h's handles. tgrt.h documents each call.
//
// A failure throws tgrt::Error. Every class exposes its handle through get() and release(), and its
// constructor takes ownership of one, so the C and C++ APIs mix freely. Include this file, not the
// files in tgrt/.
#ifndef TGRT_HPP
#define TGRT_HPP

#include "tgrt/device.hpp"

#endif
