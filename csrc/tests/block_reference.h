// The blocks of STGAT and FreqMixFormer in plain loops and double precision. Operators G and M are the kernels,
// which cpu_test.cpp checks.
#pragma once

#include <algorithm>

#include "blocks.h"
#include "cpu_gradient_check.h"

namespace fedgraph::cpu {

// [B, T, N, C]
struct Nodes {
  Index B, T, N, C;
  Doubles values = Doubles(B * T * N * C);

  // Frames outside the clip hold `outside`.
  double at(Index b, Index t, Index n, Index c, double outside = 0) const {
    return t >= 0 && t < T ? values[((b * T + t) * N + n) * C + c] : outside;
  }

  // An array with these frames and channels, whose elements are value(b, t, n, c).
  template <class Value>
  Nodes make(Index frames, Index channels, Value value) const {
    Nodes made{B, frames, N, channels};
    for (Index i = 0; i < B * frames * N * channels; ++i)
      made.values[i] = value(i / channels / N / frames, i / channels / N % frames, i / channels % N, i % channels);
    return made;
  }

  Nodes columns(Index first, Index count) const {
    return make(T, count, [&](Index b, Index t, Index n, Index c) { return at(b, t, n, first + c); });
  }

  double frame_mean(Index b, Index t) const {
    const double* const first = &values[(b * T + t) * N * C];
    return std::accumulate(first, first + N * C, 0.0) / (N * C);
  }

  double frame_peak(Index b, Index t) const {
    const double* const first = &values[(b * T + t) * N * C];
    return *std::max_element(first, first + N * C);
  }

  Activations<const double> view() const { return {values.data(), B, T, N, C}; }
};

// Takes the parameters in order. Given too few, it draws the rest, so a first run finds their sizes.
class PlainLayers {
 public:
  PlainLayers(std::vector<Doubles> parameters, Doubles counts) : parameters(parameters), counts_(counts) {}

  Nodes stgat(const Nodes& x, const Wiring<double>& wiring, Index width, Index stride, Index taps) {
    const Nodes attended = attention(x, wiring, width);
    const Norm first = norm(width, 0.1);
    const Map feed_forward = convolution(width, width, 1, 1);
    const Norm second = norm(width, 0.1);
    const Map temporal = convolution(width, width, taps, stride);
    const Norm last = norm(width, 0.1);
    const bool reshapes = x.C != width || stride > 1;
    Nodes hidden = first(attended, reshapes ? shortcut(x, width, 1) : x);
    hidden = second(feed_forward(hidden), reshapes ? shortcut(x, width, 1) : x);
    return last(temporal(hidden), reshapes ? shortcut(hidden, width, stride) : hidden);
  }

  Nodes freqmix(const Nodes& x, const Nodes& attended, Index stride, Index taps, bool residual) {
    const Index width = attended.C, w = width / 5, frames = (x.T + stride - 1) / stride;
    const Norm inner = norm(width, 0);
    const Map local = convolution(width, 3 * w, 1, 1);
    const Norm local_norm = norm(3 * w, 0);
    const Map near = convolution(w, w, taps, stride, 1), far = convolution(w, w, taps, stride, 2);
    const Map framewise = convolution(width, 2 * w, 1, stride), across = frame_attention(frames);
    const Norm across_norm = norm(w, 1);
    const Map gate = frame_gate();
    const Norm outer = norm(width, 0);

    const Nodes hidden = inner(attended, x.C != width ? shortcut(x, width, 1) : x);
    const Nodes locals = local_norm(local(hidden), {}), frames_apart = framewise(hidden);
    const Nodes peaks = locals.make(frames, w, [&](Index b, Index t, Index n, Index c) {
      const auto at = [&](Index offset) { return locals.at(b, t * stride + offset, n, 2 * w + c, -INFINITY); };
      return std::max({at(-1), at(0), at(1)});
    });
    const Nodes branches[] = {near(locals.columns(0, w)), far(locals.columns(w, w)), peaks,
                              across_norm(across(frames_apart.columns(0, w)), {}), gate(frames_apart.columns(w, w))};
    const Nodes joined = x.make(frames, width, [&](Index b, Index t, Index n, Index c) { return branches[c / w].at(b, t, n, c % w); });
    return outer(joined, !residual ? Nodes{} : x.C != width || stride > 1 ? shortcut(x, width, stride) : x);
  }

  std::vector<Doubles> parameters;
  std::vector<std::pair<Index, double>> norms;  // the channels and the slope of each

 private:
  using Map = std::function<Nodes(const Nodes&)>;
  using Norm = std::function<Nodes(const Nodes&, const Nodes& residual)>;

  static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

  Doubles take(Index size) {
    if (taken_ == parameters.size()) {
      const Floats drawn = draw(size, 0.5);
      parameters.emplace_back(drawn.begin(), drawn.end());
    }
    return parameters[taken_++];
  }

  Map convolution(Index inputs, Index outputs, Index taps, Index stride, Index dilation = 1) {
    const Doubles weight = take(outputs * inputs * taps), bias = take(outputs);
    return [=](const Nodes& x) {
      return x.make((x.T + stride - 1) / stride, outputs, [&](Index b, Index t, Index n, Index c) {
        double sum = bias[c];
        for (Index i = 0; i < inputs * taps; ++i)
          sum += weight[c * inputs * taps + i] * x.at(b, t * stride + (i % taps - taps / 2) * dilation, n, i / taps);
        return sum;
      });
    };
  }

  Norm norm(Index C, double slope) {
    const Doubles weight = take(C), bias = take(C);
    norms.emplace_back(C, slope);
    return [=, counts = counts_](const Nodes& x, const Nodes& residual) {
      const double rows = std::accumulate(counts.begin(), counts.end(), 0.0) * x.T * x.N;
      Doubles means(C), squares(C);
      for (size_t i = 0; i < x.values.size(); ++i) {
        const double share = counts[i / (x.T * x.N * C)] / rows;
        means[i % C] += share * x.values[i], squares[i % C] += share * x.values[i] * x.values[i];
      }
      return x.make(x.T, C, [&](Index b, Index t, Index n, Index c) {
        const double deviation = std::sqrt(squares[c] - means[c] * means[c] + 1e-5);
        const double sum = (x.at(b, t, n, c) - means[c]) / deviation * weight[c] + bias[c] + residual.at(b, t, n, c);
        return sum > 0 ? sum : sum * slope;
      });
    };
  }

  Nodes shortcut(const Nodes& x, Index width, Index stride) {
    const Nodes projected = convolution(x.C, width, 1, stride)(x);
    return norm(width, 1)(projected, {});
  }

  Map frame_gate() {
    const Doubles weight = take(2), bias = take(1);
    return [=](const Nodes& x) {
      return x.make(x.T, x.C, [&](Index b, Index t, Index n, Index c) {
        return x.at(b, t, n, c) * sigmoid(weight[0] * x.frame_mean(b, t) + weight[1] * x.frame_peak(b, t) + bias[0]);
      });
    };
  }

  Map frame_attention(Index T) {
    const Doubles weight = take(T * T), bias = take(T);
    return [=](const Nodes& x) {
      const Nodes first = x.columns(0, x.C / 2), second = x.columns(x.C / 2, x.C / 2);
      Doubles sources(x.B * T), targets(x.B * T);
      for (Index row = 0; row < x.B * T; ++row) {
        double source = bias[row % T], target = source;
        for (Index t = 0; t < T; ++t) {
          source += weight[row % T * T + t] * first.frame_mean(row / T, t);
          target += weight[row % T * T + t] * second.frame_peak(row / T, t);
        }
        sources[row] = std::max(source, 0.0), targets[row] = std::max(target, 0.0);
      }
      return x.make(T, x.C, [&](Index b, Index target, Index n, Index c) {
        double sum = 0;
        for (Index t = 0; t < T; ++t) sum += x.at(b, t, n, c) * sigmoid(sources[b * T + t] * targets[b * T + target]);
        return sum;
      });
    };
  }

  Doubles gates(const Nodes& x, const Wiring<double>& wiring) {
    const Window window = wiring.window;
    const Nodes projected = convolution(x.C, x.C, 1, 1)(x);  // the joints' shares must sum to one for this order
    const Index size = x.C % window.heads ? x.C : x.C / window.heads;
    Doubles out(x.B * window.heads * window.sources());
    for (Index at = 0; at < Index(out.size()); ++at) {
      const Index b = at / window.sources() / window.heads, first = at / window.sources() * size % x.C;
      const Index shift = wiring.gate_slots[at % window.sources()] - window.reach();
      double contrast = 0;
      for (Index i = 0; i < x.T * x.N * size; ++i) {
        const Index t = i / size / x.N, n = i / size % x.N, c = first + i % size;
        contrast += projected.at(b, t, n, c) * wiring.joint_shares[n] - x.at(b, t + shift, n, c) / x.N;
      }
      out[at] = sigmoid(contrast / (x.T * size));
    }
    return out;
  }

  Nodes attention(const Nodes& x, const Wiring<double>& wiring, Index width) {
    const Window window = wiring.window;
    const Index scores = (width + window.heads - 1) / window.heads * window.heads;
    const Doubles prior = take(window.heads * window.graph_size());
    const Nodes query = convolution(x.C, scores, 1, 1)(x);
    const Doubles pad = parameters[taken_ - 1];
    const Nodes key = convolution(x.C, scores, 1, 1)(x);
    const Doubles gate = gates(x, wiring), weight = take(width * window.heads * x.C), bias = take(width);
    Doubles probabilities(x.B * prior.size()), graph = probabilities;
    Nodes y{x.B, x.T, x.N, width};
    graph_forward<double>({window, query.view(), key.view(), pad.data(), gate.data(), prior.data(), wiring.mask}, probabilities.data(), graph.data());
    mix_forward<double>({window, x.view(), weight.data()}, graph.data(), bias.data(), {y.values.data(), x.B, x.T, x.N, width});
    return y;
  }

  const Doubles counts_;
  size_t taken_ = 0;
};

}  // namespace fedgraph::cpu
