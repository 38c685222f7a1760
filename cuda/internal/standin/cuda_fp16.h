// The conversions of the toolkit's header of this name. As on the GPU, every NaN narrows to one.
#pragma once

#include "kernel.h"

using __half = _Float16;

inline __half __ushort_as_half(unsigned short bits) { return standin::asBits<__half>(bits); }
inline unsigned short __half_as_ushort(__half x) { return standin::asBits<unsigned short>(x); }
inline float __half2float(__half x) { return x; }
inline __half __float2half_rn(float x) { return x == x ? __half(x) : __ushort_as_half(0x7fff); }
inline __half __double2half(double x) { return x == x ? __half(x) : __ushort_as_half(0x7fff); }
