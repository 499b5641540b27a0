// CUDA's float16, with explicit conversions only.
#pragma once

struct __half {
  _Float16 value;
};

inline float __half2float(__half number) { return static_cast<float>(number.value); }
inline __half __float2half(float number) { return {static_cast<_Float16>(number)}; }
