// CUDA's bfloat16, with explicit conversions only.
#pragma once

#include <cstdint>

struct __nv_bfloat16 {
  uint16_t bits;
};

inline float __bfloat162float(__nv_bfloat16 number) {
  return __builtin_bit_cast(float, uint32_t{number.bits} << 16);
}

inline __nv_bfloat16 __float2bfloat16(float number) {
  if (number != number) return {0x7fff};
  const auto bits = __builtin_bit_cast(uint32_t, number);
  return {static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};  // to nearest, ties to even
}
