// Checks a float kernel against a plain function in double precision, and its gradients against that
// function's finite differences.
#pragma once

#include <cmath>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "elements.h"

namespace fedgraph::cpu {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

inline int failures = 0;

inline Floats draw(Index size, float scale = 1) {
  static std::mt19937 generator;
  Floats values(size);
  for (float& value : values) value = (generator() / 2147483648.0 - 1) * scale;
  return values;
}

// Exactly as long as needed, so that a sanitizer sees any access past the end. NaNs show what is not written.
inline Floats unwritten(size_t size) { return Floats(size, NAN); }

// `kernel(y, grad_y, grads)` must fill y and the gradient of each input.
inline void check(const char* name, const std::vector<Floats>& inputs,
                  const std::function<Doubles(const std::vector<Doubles>&)>& plain,
                  const std::function<void(Floats&, const Floats&, std::vector<Floats>&)>& kernel) {
  std::vector<Doubles> wide;
  std::vector<Floats> grads;
  for (const Floats& input : inputs)
    wide.emplace_back(input.begin(), input.end()), grads.push_back(unwritten(input.size()));
  const Doubles expected = plain(wide);
  const Floats grad_y = draw(expected.size());
  Floats y = unwritten(expected.size());
  kernel(y, grad_y, grads);

  for (size_t i = 0; i < y.size(); ++i) {
    if (std::abs(y[i] - expected[i]) <= 2e-4 * (1 + std::abs(expected[i]))) continue;
    std::printf("%s: WRONG y[%zu] is %g, not %g\n", name, i, y[i], expected[i]);
    return void(++failures);
  }
  for (size_t at = 0; at < inputs.size(); ++at) {
    constexpr double kStep = 1e-7;
    const Floats direction = draw(inputs[at].size());
    std::vector<Doubles> moved = wide;
    double slope = 0, claimed = 0, squares = 0;
    for (size_t i = 0; i < direction.size(); ++i) {
      moved[at][i] += kStep * direction[i];
      claimed += double{grads[at][i]} * direction[i], squares += double{grads[at][i]} * grads[at][i];
    }
    const Doubles after = plain(moved);
    for (size_t i = 0; i < after.size(); ++i) slope += grad_y[i] * (after[i] - expected[i]) / kStep;
    if (std::abs(claimed - slope) <= 1e-3 * (1 + std::sqrt(squares))) continue;
    std::printf("%s: WRONG slope along input %zu is %g, not %g\n", name, at, claimed, slope);
    ++failures;
  }
}

}  // namespace fedgraph::cpu
