// The CPU kernels against plain loops, without torch: for sanitizers, and for emulated processors.
#include <cstdio>
#include <random>

#include "attention_reference.h"
#include "cpu_threads.h"
#include "kernels.h"
#include "simd.h"

namespace {

using namespace fedgraph::cpu;

struct Case {
  const char* name;
  Sizes sizes;  // B, T, N, S, τ, d, C, C′
};

const Case kCases[] = {
    {"one-frame", {2, 1, 18, 2, 3, 4, 8, 8}},    {"two-frames", {2, 2, 20, 2, 3, 4, 8, 16}},
    {"odd-frames", {2, 19, 25, 2, 3, 4, 16, 8}}, {"71-joints", {1, 3, 71, 2, 3, 4, 8, 8}},
    {"odd-channels", {2, 3, 7, 3, 3, 5, 3, 9}},  {"many-channels", {1, 2, 5, 3, 3, 24, 136, 140}},
    {"window-1", {1, 5, 6, 2, 1, 4, 4, 4}},      {"window-5", {1, 6, 9, 2, 5, 4, 4, 4}},
    {"one-of-each", {1, 3, 1, 1, 3, 1, 1, 1}},
};

int failures = 0;
std::mt19937 generator;

// Sixteenths, which every element type holds exactly.
Array draw(size_t size, double scale = 1) {
  Array values(size);
  for (double& value : values) value = (static_cast<int>(generator() % 65) - 32) / 16.0 * scale;
  return values;
}

// Exactly as long as the values, so that a sanitizer sees any access past them.
template <class T>
struct Tensor : std::vector<T> {
  explicit Tensor(const Array& values) : std::vector<T>(values.size()) {
    for (size_t i = 0; i < values.size(); ++i) store(&(*this)[i], broadcast<Real<T>>(values[i]), 1);
  }
  // NaNs, so that an element which is never written is noticed.
  explicit Tensor(size_t size) : Tensor(Array(size, NAN)) {}

  Activations<T> as(const Sizes& n, Index channels) {
    return {this->data(), n.clips, n.frames, n.joints, channels};
  }
  Activations<const T> in(const Sizes& n, Index channels) const {
    return {this->data(), n.clips, n.frames, n.joints, channels};
  }

  Array values() const {
    Array wide;
    for (const T& value : *this) wide.push_back(load(&value, 1)[0]);
    return wide;
  }
};

// Sums the middle axis of [outer, ·, inner].
Array summed(const Array& values, size_t outer, size_t inner) {
  Array sums(outer * inner);
  for (size_t i = 0; i < values.size(); ++i)
    sums[i / (values.size() / outer) * inner + i % inner] += values[i];
  return sums;
}

// [a, b, inner] as [b, a, inner].
Array swapped(const Array& values, size_t a, size_t b) {
  const size_t inner = values.size() / (a * b);
  Array result(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    result[(i / inner % b * a + i / inner / b) * inner + i % inner] = values[i];
  return result;
}

// The clip's own frames of [B, T + τ − 1, N, S·d].
Array unpadded(const Sizes& n, const Array& padded) {
  const size_t frame = n.joints * n.width();
  Array inside;
  for (int b = 0; b < n.clips; ++b) {
    const auto first = padded.begin() + (b * (n.frames + n.window - 1) + n.window / 2) * frame;
    inside.insert(inside.end(), first, first + n.frames * frame);
  }
  return inside;
}

template <class E>
void expect(const Case& test, const char* what, const Array& actual, const Array& expected) {
  const double tolerance = sizeof(E) == 2 ? 3e-2 : sizeof(E) == 4 ? 2e-5 : 1e-10;
  double largest = 1;
  for (double value : expected) largest = std::max(largest, std::abs(value));
  const auto close = [&](double a, double e) { return std::abs(a - e) <= tolerance * largest; };
  if (std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(), close)) return;
  std::printf("%s: WRONG %s in %zu-byte elements\n", test.name, what, sizeof(E));
  ++failures;
}

template <class E>
void test_attention(const Case& test, bool per_frame) {
  using R = Real<E>;
  const Sizes& n = test.sizes;
  const int S = n.heads, N = n.joints, C = n.inputs, O = n.outputs, W = n.width(),
            graph_size = S * n.rows() * N;
  const int padded_frames = n.frames + n.window - 1;
  const Array pad_values = draw(W);
  Inputs in{draw(n.nodes() * C),     draw(n.clips * padded_frames * N * W),
            draw(n.nodes() * W),     draw(n.clips * S * n.rows()),
            draw(graph_size, 0.125), Array(S * N * N),
            draw(O * S * C),         draw(O),
            draw(n.nodes() * O)};
  for (size_t i = 0; i < in.padded_query.size(); ++i) {
    const int frame = i / (N * W) % padded_frames - n.window / 2;
    if (frame < 0 || frame >= n.frames) in.padded_query[i] = pad_values[i % W];
  }
  const std::unique_ptr<bool[]> mask(new bool[in.mask.size()]);
  for (size_t i = 0; i < in.mask.size(); ++i) in.mask[i] = mask[i] = generator() % 4 == 0;

  const Tensor<E> x(in.x), query(unpadded(n, in.padded_query)), key(in.key), grad_y(in.grad_y);
  const Tensor<R> pad(pad_values), gate(in.gate), prior(in.prior), weight(in.weight), bias(in.bias);
  Tensor<E> y(grad_y.size()), grad_x(x.size()), grad_query(query.size()), grad_key(key.size());
  Tensor<R> graph(n.clips * graph_size), probabilities(graph.size()), grad_graph(graph.size());
  Tensor<R> grad_pad(n.clips * W), grad_gate(gate.size()), grad_weight(weight.size()), grad_bias(O);

  const Window window{S, n.window, N};
  const Attention<E> attention{window,      query.in(n, W), key.in(n, W), pad.data(),
                               gate.data(), prior.data(),   mask.get()};
  const AttentionGradients<E> attention_grads{grad_query.as(n, W), grad_key.as(n, W), grad_pad.data(),
                                              grad_gate.data()};
  const Mix<E> mix{window, x.in(n, C), weight.data()};
  const MixGradients<E> mix_grads{grad_x.as(n, C), grad_graph.data(), grad_weight.data(), grad_bias.data()};
  if (per_frame) {
    frame_forward(mix, attention, bias.data(), y.as(n, O));
    frame_backward(mix, attention, grad_y.in(n, O), mix_grads, attention_grads);
  } else {
    graph_forward(attention, probabilities.data(), graph.data());
    mix_forward(mix, graph.data(), bias.data(), y.as(n, O));
    mix_backward(mix, graph.data(), grad_y.in(n, O), mix_grads);
    graph_backward(attention, probabilities.data(), grad_graph.data(), attention_grads);
  }

  Arrays expected = reference(n, in, per_frame ? 1 : n.frames);
  const Array inside = unpadded(n, expected["grad_query"]), inside_sums = summed(inside, 1, W);
  Array pad_sums = summed(expected["grad_query"], 1, W);
  for (int i = 0; i < W; ++i) pad_sums[i] -= inside_sums[i];
  expect<E>(test, "y", y.values(), expected["y"]);
  expect<E>(test, "grad_x", grad_x.values(), expected["grad_x"]);
  expect<E>(test, "grad_query", grad_query.values(), inside);
  expect<E>(test, "grad_pad", summed(grad_pad.values(), 1, W), pad_sums);
  expect<E>(test, "grad_key", grad_key.values(), expected["grad_key"]);
  expect<E>(test, "grad_gate", grad_gate.values(), expected["grad_gate"]);
  expect<E>(test, "grad_prior", summed(grad_graph.values(), 1, graph_size), expected["grad_prior"]);
  expect<E>(test, "grad_weight", swapped(grad_weight.values(), S, O), expected["grad_weight"]);
  expect<E>(test, "grad_bias", grad_bias.values(), summed(in.grad_y, 1, O));
}

template <class E>
void test_convolution(const Case& test, int taps, int stride, int dilation) {
  const Sizes& n = test.sizes;
  Sizes out = n;
  out.frames = (n.frames + stride - 1) / stride;
  const int N = n.joints, C = n.inputs, O = n.outputs;
  const Array x = draw(n.nodes() * C), weight = draw(taps * O * C), bias = draw(O),
              grad_y = draw(out.nodes() * O);
  Array y(grad_y.size()), grad_x(x.size()), grad_weight(weight.size());
  for (size_t i = 0; i < y.size(); ++i) {
    const int o = i % O, joint = i / O % N, frame = i / O / N % out.frames, clip = i / O / N / out.frames;
    y[i] = bias[o];
    for (int tap = 0; tap < taps; ++tap) {
      const int source = frame * stride + (tap - taps / 2) * dilation;
      for (int c = 0; c < C && source >= 0 && source < n.frames; ++c) {
        const int at = ((clip * n.frames + source) * N + joint) * C + c;
        y[i] += weight[(tap * O + o) * C + c] * x[at];
        grad_x[at] += weight[(tap * O + o) * C + c] * grad_y[i];
        grad_weight[(tap * C + c) * O + o] += x[at] * grad_y[i];
      }
    }
  }

  const Tensor<E> x_in(x), grad_in(grad_y);
  const Tensor<Real<E>> weight_in(weight), bias_in(bias);
  Tensor<E> y_out(y.size()), grad_x_out(x.size());
  Tensor<Real<E>> grad_weight_out(weight.size()), grad_bias_out(O);
  const Convolution<E> convolution{x_in.in(n, C), weight_in.data(), taps, stride, dilation};
  convolution_forward(convolution, bias_in.data(), y_out.as(out, O));
  convolution_input_gradient(convolution, grad_in.in(out, O), grad_x_out.as(n, C));
  convolution_weight_gradient(convolution, grad_in.in(out, O), grad_weight_out.data(), grad_bias_out.data());
  expect<E>(test, "convolution", y_out.values(), y);
  expect<E>(test, "convolution's grad_x", grad_x_out.values(), grad_x);
  expect<E>(test, "convolution's grad_weight", grad_weight_out.values(), grad_weight);
  expect<E>(test, "convolution's grad_bias", grad_bias_out.values(), summed(grad_y, 1, O));
}

template <class E>
void test_norm(const Case& test) {
  constexpr double kEps = 1e-5, kSlope = 0.125;
  const int C = test.sizes.inputs, rows = test.sizes.nodes();
  const Array x = draw(rows * C), residual = draw(rows * C), grad_y = draw(rows * C), weight = draw(C),
              bias = draw(C);
  const Tensor<E> x_in(x), residual_in(residual), grad_in(grad_y);
  const Tensor<Real<E>> weight_in(weight), bias_in(bias);
  Tensor<E> y_out(x.size()), grad_sum_out(x.size()), grad_x_out(x.size());
  Tensor<Real<E>> statistics(2 * C), grad_weight_out(C), grad_bias_out(C);
  const Norm<E> norm{x_in.data(),       1,    rows, C,     nullptr, weight_in.data(),
                     statistics.data(), true, kEps, kSlope};
  norm_forward(norm, bias_in.data(), residual_in.data(), y_out.data());
  norm_backward(norm, y_out.data(), grad_in.data(), grad_sum_out.data(), grad_x_out.data(),
                grad_weight_out.data(), grad_bias_out.data());

  const Array sums = summed(x, 1, C), actual_y = y_out.values();
  Array variance(C), scaled(x.size()), y(x.size()), grad_sum(x.size()), grad_weight(C), grad_x(x.size());
  for (size_t i = 0; i < x.size(); ++i) variance[i % C] += std::pow(x[i] - sums[i % C] / rows, 2) / rows;
  for (size_t i = 0; i < x.size(); ++i) {
    scaled[i] = (x[i] - sums[i % C] / rows) / std::sqrt(variance[i % C] + kEps);
    const double sum = scaled[i] * weight[i % C] + bias[i % C] + residual[i];
    y[i] = sum > 0 ? sum : kSlope * sum;
    grad_sum[i] = grad_y[i] * (actual_y[i] > 0 ? 1 : kSlope);  // at zero, rounding picks the side
    grad_weight[i % C] += grad_sum[i] * scaled[i];
  }
  const Array grad_bias = summed(grad_sum, 1, C);
  for (size_t i = 0; i < x.size(); ++i) {
    const double through_statistics = (grad_bias[i % C] + scaled[i] * grad_weight[i % C]) / rows;
    grad_x[i] = weight[i % C] / std::sqrt(variance[i % C] + kEps) * (grad_sum[i] - through_statistics);
  }
  expect<E>(test, "norm", actual_y, y);
  expect<E>(test, "norm's grad_sum", grad_sum_out.values(), grad_sum);
  expect<E>(test, "norm's grad_x", grad_x_out.values(), grad_x);
  expect<E>(test, "norm's grad_weight", grad_weight_out.values(), grad_weight);
  expect<E>(test, "norm's grad_bias", grad_bias_out.values(), grad_bias);
}

template <class E>
void test_all() {
  for (const Case& test : kCases) {
    test_attention<E>(test, false);
    test_attention<E>(test, true);
    test_convolution<E>(test, 7, 1, 1);
    test_convolution<E>(test, 5, 2, 2);
    test_convolution<E>(test, 1, 2, 1);
    test_norm<E>(test);
  }
}

}  // namespace

int main() {
#define RUN(E) test_all<E>();
  FEDGRAPH_FOR_EACH_ELEMENT(RUN)
  std::printf("%d failures with %d-byte vectors\n", failures, kVectorBytes);
  return failures != 0;
}
