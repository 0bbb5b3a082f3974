// libtgrt for C++17: move-only owners over tgrt.h, whose comments say what each call does.
//
// A failure throws tgrt::Error. Every owner gives its handle with get() or release(), and takes
// one in its constructor, so the two APIs mix freely. Include this file, not those in tgrt/.
#ifndef TGRT_HPP
#define TGRT_HPP

#include "tgrt/device.hpp"

#endif
