// The types that activations may have.
#pragma once

#include <cstdint>
#include <type_traits>

namespace fedgraph::cpu {

using Index = int64_t;

struct BFloat16 {
  uint16_t bits;
};

// The type of sums, graphs and parameters, beside activations of type E.
template <class E>
using Real = std::conditional_t<std::is_same_v<std::remove_const_t<E>, double>, double, float>;

// bfloat16 is built only for processors that multiply it. Elsewhere the caller widens it to float.
#ifdef __AVX512BF16__
#define FEDGRAPH_BFLOAT16
#define FEDGRAPH_FOR_EACH_ELEMENT(apply) apply(float) apply(double) apply(BFloat16)
#else
#define FEDGRAPH_FOR_EACH_ELEMENT(apply) apply(float) apply(double)
#endif

}  // namespace fedgraph::cpu
