// FreqMixFormer's kernels against plain loops, without torch: for sanitizers, and for emulated processors.
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>

#include "cpu_threads.h"
#include "freq.h"

namespace {

using namespace fedgraph::cpu;
using Floats = std::vector<float>;
using Sums = std::vector<double>;

int failures = 0;

Floats draw(Index size) {
  static std::mt19937 generator;
  Floats values(size);
  for (float& value : values) value = generator() / 1073741824.0 - 2;
  return values;
}

// NaNs, so that an element which is never written is noticed.
Floats unwritten(size_t size) { return Floats(size, NAN); }

void expect(const char* what, Index joints, const Floats& actual, const Sums& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= 1e-3 + 1e-5 * std::abs(expected[i])) continue;
    std::printf("%d joints: WRONG %s[%zu] is %g, not %g\n", int(joints), what, i, actual[i], expected[i]);
    return void(++failures);
  }
}

void test_rank_one_maps(Index G, Index J, Index I, Index N) {
  const Floats rows = draw(G * J * N), columns = draw(G * J * N), weight = draw(I * J * N),
               grad = draw(G * I * N * N);
  Sums out(grad.size()), grad_rows(rows.size()), grad_columns(rows.size());
  for (Index row = 0; row < G * J * N; ++row) {
    const Index g = row / N / J, j = row / N % J, u = row % N, first_column = row - u;
    Sums shares(N), grad_shares(N);
    for (Index v = 0; v < N; ++v) shares[v] = std::exp(double{rows[row]} * columns[first_column + v]);
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (Index v = 0; v < N; ++v) {
      shares[v] /= total;
      for (Index i = 0; i < I; ++i) {
        const Index entry = ((g * I + i) * N + u) * N + v;
        out[entry] += weight[(i * J + j) * N + v] * shares[v];
        grad_shares[v] += weight[(i * J + j) * N + v] * grad[entry];
      }
    }
    const double expected = std::inner_product(shares.begin(), shares.end(), grad_shares.begin(), 0.0);
    for (Index v = 0; v < N; ++v) {
      const double grad_score = shares[v] * (grad_shares[v] - expected);
      grad_rows[row] += grad_score * columns[first_column + v];
      grad_columns[first_column + v] += grad_score * rows[row];
    }
  }

  const RankOneMaps<float> maps{rows.data(), columns.data(), weight.data(), G, J, I, N};
  Floats our_out = unwritten(out.size()), our_rows = unwritten(rows.size()), our_columns = our_rows;
  rank_one_forward(maps, our_out.data());
  rank_one_backward(maps, grad.data(), our_rows.data(), our_columns.data());
  expect("maps", N, our_out, out);
  expect("grad_rows", N, our_rows, grad_rows);
  expect("grad_columns", N, our_columns, grad_columns);
}

void test_channel_mix(Index B, Index T, Index N, Index C, Index K, Index I, Index G) {
  const Floats values = draw(B * T * N * K * C), grad = draw(B * T * N * C);
  const Floats dynamic = draw(B * K * I * N * N), prior = draw(K * G * N * N), scale = draw(B * C);
  Sums y(grad.size()), grad_values(values.size()), grad_dynamic(dynamic.size()), grad_prior(prior.size()),
      grad_scale(B * K * C);
  for (Index at = 0; at < B * T * N * K * C; ++at) {
    const Index c = at % C, k = at / C % K, u = at / C / K % N, frame = at / C / K / N, b = frame / T;
    for (Index v = 0; v < N; ++v) {
      const Index d = (((b * K + k) * I + c * I / C) * N + u) * N + v, p = ((k * G + c % G) * N + u) * N + v;
      const Index target = (frame * N + v) * C + c;
      const double graph = dynamic[d] + prior[p], factor = scale[b * C + c];
      y[target] += values[at] * graph * factor;
      grad_values[at] += grad[target] * graph * factor;
      grad_dynamic[d] += grad[target] * factor * values[at];
      grad_prior[p] += grad[target] * factor * values[at];
      grad_scale[(b * K + k) * C + c] += grad[target] * graph * values[at];
    }
  }

  const ChannelMix<float> mix{
      {values.data(), B, T, N, K * C}, dynamic.data(), prior.data(), scale.data(), K, I, G};
  Floats our_y = unwritten(y.size()), our_values = unwritten(values.size()),
         our_dynamic = unwritten(dynamic.size());
  Floats our_prior = unwritten(prior.size()), our_scale = unwritten(grad_scale.size());
  channel_mix_forward(mix, {our_y.data(), B, T, N, C});
  channel_mix_backward(
      mix, {grad.data(), B, T, N, C},
      {{our_values.data(), B, T, N, K * C}, our_dynamic.data(), our_prior.data(), our_scale.data()});
  expect("y", N, our_y, y);
  expect("grad_values", N, our_values, grad_values);
  expect("grad_dynamic", N, our_dynamic, grad_dynamic);
  expect("grad_prior", N, our_prior, grad_prior);
  expect("grad_scale", N, our_scale, grad_scale);
}

}  // namespace

int main() {
  for (const Index joints : {1, 16, 25, 71}) test_rank_one_maps(4, 7, 4, joints);
  test_channel_mix(1, 1, 1, 1, 1, 1, 1);
  test_channel_mix(2, 5, 25, 40, 3, 4, 8);
  test_channel_mix(1, 2, 71, 8, 3, 4, 8);
  test_channel_mix(2, 67, 4, 21, 2, 3, 7);
  std::printf("%d failures\n", failures);
  return failures != 0;
}
