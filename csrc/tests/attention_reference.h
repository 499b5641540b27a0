// Attention forward and backward, as plain loops in double precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

using Array = std::vector<double>;
using Arrays = std::map<std::string, Array>;

struct Sizes {
  int clips, frames, joints, heads, window, head_width, inputs, outputs;

  int rows() const { return window * joints; }
  int nodes() const { return clips * frames * joints; }
  int width() const { return heads * head_width; }
};

// In the layouts of the kernels, except that the query is padded: [B,T+τ-1,N,S·d].
struct Inputs {
  Array x, padded_query, key, gate, prior, mask, weight, bias, grad_y;
};

// The output and every gradient, with one graph for each `span` frames: T, or 1 in the per-frame form.
inline Arrays reference(const Sizes& n, const Inputs& in, int span) {
  const int N = n.joints, R = n.rows(), S = n.heads, C = n.inputs, O = n.outputs, d = n.head_width;
  Array y(in.grad_y.size()), grad_x(in.x.size()), grad_query(in.padded_query.size()), grad_key(in.key.size());
  Array grad_gate(in.gate.size()), grad_prior(in.prior.size()), grad_weight(in.weight.size());
  for (size_t i = 0; i < y.size(); ++i) y[i] = in.bias[i % O];

  const auto one_graph = [&](int b, int s, int first) {
    const auto for_each_score_term = [&](auto visit) {
      for (int r = 0; r < R; ++r)
        for (int v = 0; v < N; ++v)
          for (int t = first; t < first + span && in.mask[(s * N + r % N) * N + v]; ++t)
            for (int e = 0; e < d; ++e)
              visit(r * N + v, (((b * (n.frames + n.window - 1) + t) * N + r) * S + s) * d + e,
                    (((b * n.frames + t) * N + v) * S + s) * d + e);
    };
    Array P(R * N), A(R * N), grad_A(R * N), grad_E(R * N);
    for_each_score_term([&](int i, int q, int k) { P[i] += in.padded_query[q] * in.key[k] / (d * span); });
    for (int r = 0; r < R; ++r) {
      double total = 0;
      for (int v = 0; v < N; ++v)
        total += P[r * N + v] = in.mask[(s * N + r % N) * N + v] * std::exp(P[r * N + v]);
      for (int i = r * N; i < (r + 1) * N; ++i) {
        P[i] = total > 0 ? P[i] / total : 0;
        A[i] = in.gate[(b * S + s) * R + r] * P[i] + in.prior[s * R * N + i];
      }
    }

    for (int t = first; t < first + span; ++t) {
      const int start = (t - n.window / 2) * N, end = std::min(R, n.frames * N - start);
      for (int v = 0; v < N; ++v) {
        const int node = (b * n.frames + t) * N + v;
        for (int c = 0; c < C; ++c) {
          const auto source = [&](int r) { return (b * n.frames * N + start + r) * C + c; };
          double z = 0, h = 0;
          for (int r = std::max(0, -start); r < end; ++r) z += A[r * N + v] * in.x[source(r)];
          for (int o = 0; o < O; ++o) {
            y[node * O + o] += in.weight[(o * S + s) * C + c] * z;
            h += in.weight[(o * S + s) * C + c] * in.grad_y[node * O + o];
            grad_weight[(o * S + s) * C + c] += in.grad_y[node * O + o] * z;
          }
          for (int r = std::max(0, -start); r < end; ++r) {
            grad_x[source(r)] += A[r * N + v] * h;
            grad_A[r * N + v] += in.x[source(r)] * h;
          }
        }
      }
    }

    for (int r = 0; r < R; ++r) {
      double expected = 0;
      for (int i = r * N; i < (r + 1) * N; ++i) expected += P[i] * grad_A[i];
      grad_gate[(b * S + s) * R + r] += expected;
      for (int i = r * N; i < (r + 1) * N; ++i) {
        grad_prior[s * R * N + i] += grad_A[i];
        grad_E[i] = in.gate[(b * S + s) * R + r] * P[i] * (grad_A[i] - expected) / (d * span);
      }
    }
    for_each_score_term([&](int i, int q, int k) {
      grad_query[q] += grad_E[i] * in.key[k];
      grad_key[k] += grad_E[i] * in.padded_query[q];
    });
  };
  for (int b = 0; b < n.clips; ++b)
    for (int s = 0; s < S; ++s)
      for (int first = 0; first < n.frames; first += span) one_graph(b, s, first);

  return {{"y", y},
          {"grad_x", grad_x},
          {"grad_query", grad_query},
          {"grad_key", grad_key},
          {"grad_gate", grad_gate},
          {"grad_prior", grad_prior},
          {"grad_weight", grad_weight}};
}
