// FreqMixFormer's kernels against plain loops, without torch: for sanitizers, and for emulated processors.
#include "cpu_gradient_check.h"
#include "cpu_threads.h"
#include "freq.h"

namespace {

using namespace fedgraph::cpu;

void test_rank_one_maps(Index G, Index J, Index I, Index N, bool with_basis) {
  const std::vector<Floats> inputs{draw(G * J * N, 2), draw(G * J * N, 2)};
  const Floats basis = draw(N * N);
  Floats weight = draw(I * J * N);
  std::fill_n(weight.begin(), N, 0);  // a map that one mixture skips

  const auto plain = [&](const std::vector<Doubles>& in) {
    Doubles mixtures(G * I * N * N), out(mixtures.size()), shares(N);
    for (Index row = 0; row < G * J * N; ++row) {
      const Index g = row / N / J, j = row / N % J, u = row % N;
      for (Index v = 0; v < N; ++v) shares[v] = std::exp(in[0][row] * in[1][row - u + v]);
      const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
      for (Index i = 0; i < I; ++i) {
        for (Index v = 0; v < N; ++v)
          mixtures[((g * I + i) * N + u) * N + v] += weight[(i * J + j) * N + v] * shares[v] / total;
      }
    }
    if (!with_basis) return mixtures;
    for (size_t at = 0; at < out.size(); ++at) {
      for (Index v = 0; v < N; ++v) out[at - at % N + v] += mixtures[at] * basis[at % N * N + v];
    }
    return out;
  };
  check("rank-one maps", inputs, plain, [&](Floats& y, const Floats& grad_y, std::vector<Floats>& grads) {
    const RankOneMaps<float> maps{
        inputs[0].data(), inputs[1].data(), weight.data(), with_basis ? basis.data() : nullptr, G, J, I, N};
    rank_one_forward(maps, y.data());
    rank_one_backward(maps, grad_y.data(), grads[0].data(), grads[1].data());
  });
}

void test_channel_mix(Index B, Index T, Index N, Index inputs, Index C, Index K, Index I, Index G,
                      bool keeps_values) {
  const Index nodes = T * N;
  const std::vector<Floats> tensors{draw(B * nodes * inputs),     draw(K * C * inputs, 0.5), draw(K * C),
                                    draw(B * K * I * N * N, 0.2), draw(K * G * N * N, 0.2),  draw(3)};
  const auto plain = [&](const std::vector<Doubles>& in) {
    const Doubles &x = in[0], &weight = in[1], &bias = in[2], &dynamic = in[3], &prior = in[4], &taps = in[5];
    Doubles y(B * nodes * C), means(B * (C + 2));
    for (Index at = 0; at < B * nodes * K * C; ++at) {
      const Index row = at % (K * C), c = row % C, k = row / C, node = at / (K * C), u = node % N,
                  b = node / nodes;
      const double value =
          std::inner_product(&x[node * inputs], &x[node * inputs] + inputs, &weight[row * inputs], bias[row]);
      for (Index v = 0; v < N; ++v) {
        const double term = value * (dynamic[(((b * K + k) * I + c * I / C) * N + u) * N + v] +
                                     prior[((k * G + c % G) * N + u) * N + v]);
        y[(node - u + v) * C + c] += term;
        means[b * (C + 2) + c + 1] += term / nodes;
      }
    }
    for (size_t at = 0; at < y.size(); ++at) {
      const double* const around = &means[at / (nodes * C) * (C + 2) + at % C];
      y[at] *= 1 + 1 / (1 + std::exp(-std::inner_product(taps.begin(), taps.end(), around, 0.0)));
    }
    return y;
  };
  check("channel mix", tensors, plain, [&](Floats& y, const Floats& grad_y, std::vector<Floats>& grads) {
    const ChannelMix<float> mix{{tensors[0].data(), B, T, N, inputs},
                                tensors[1].data(),
                                tensors[2].data(),
                                tensors[3].data(),
                                tensors[4].data(),
                                tensors[5].data(),
                                C,
                                K,
                                I,
                                G};
    Floats mixed = unwritten(y.size()), values = unwritten(K * y.size());
    float* const kept = keeps_values ? values.data() : nullptr;
    channel_mix_forward<float>(mix, {y.data(), B, T, N, C}, {mixed.data(), kept});
    channel_mix_backward<float>(mix, {mixed.data(), kept}, {grad_y.data(), B, T, N, C},
                                {{grads[0].data(), B, T, N, inputs},
                                 grads[1].data(),
                                 grads[2].data(),
                                 grads[3].data(),
                                 grads[4].data(),
                                 grads[5].data()});
  });
}

}  // namespace

int main() {
  for (const bool option : {false, true}) {
    for (const Index joints : {1, 16, 25, 71}) test_rank_one_maps(4, 3, 2, joints, option);
    test_channel_mix(1, 1, 1, 1, 1, 1, 1, 1, option);
    test_channel_mix(4, 3, 25, 9, 40, 3, 4, 8, option);
    test_channel_mix(1, 2, 71, 40, 8, 3, 4, 8, option);
    test_channel_mix(2, 67, 3, 5, 21, 2, 3, 7, option);
  }
  std::printf("%d failures\n", failures);
  return failures != 0;
}
