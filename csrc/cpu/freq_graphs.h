// FreqMixFormer's graphs as right factors. A channel's graph is the sum of a dynamic one and a prior.
#pragma once

#include <vector>

#include "factors.h"
#include "freq.h"

namespace fedgraph::cpu {

// The graphs of all subsets, one below the other, as a right factor.
template <class T>
class SubsetGraphs {
 public:
  SubsetGraphs(Index subsets, Index joints)
      : subsets_(subsets), joints_(joints), panels_(subsets * joints, joints) {
    panels_.put_zeros(0, subsets * joints);
  }

  // The subsets' graphs are `stride` apart. The backward pass takes their transposes.
  void put(const T* graphs, Index stride, Pass pass) {
    for (Index k = 0, N = joints_; k < subsets_; ++k) {
      const Matrix<T> graph{graphs + k * stride, N, N, N};
      pass == Pass::forward ? panels_.put(k * N, graph) : panels_.put_transposed(k * N, graph);
    }
  }

  // out = Σ_k left's segment k · (graph k + other's graph k), over these subsets. The rows of `out` have no
  // gaps, but whole vectors are written: what passes a row's end is overwritten, or passes the end of `out`.
  void aggregate(Index rows, Left<T> left, const SubsetGraphs& other, Range subsets, T* out) {
    const Index N = joints_, width = panel_width<T>(N), size = subsets.size() * N * width;
    T* const sum = sum_.reserve(size);
    for (Index column = (N - 1) / width * width; column >= 0; column -= width) {
      const Right<T> own = panels_.right().panel_at(column).skip(subsets.first * N);
      const T* const others = other.panels_.right().panel_at(column).skip(subsets.first * N).data;
      for (Index at = 0; at < size; at += kLanes<T>) store(sum + at, load(own.data + at) + load(others + at));
      const Right<T> graphs{sum, round_up(own.columns, kLanes<T>), width, 0, N};
      multiply(rows, {N, subsets.size()}, left, graphs, out + column, N);
    }
  }

 private:
  Index subsets_, joints_;
  Panels<T> panels_;
  Buffer<T> sum_;
};

template <class E>
std::vector<SubsetGraphs<Real<E>>> priors_by_group(const ChannelMix<E>& mix, Pass pass) {
  std::vector<SubsetGraphs<Real<E>>> priors;
  for (Index group = 0; group < mix.groups; ++group) {
    priors.emplace_back(mix.subsets, mix.x.joints)
        .put(mix.prior + group * mix.pairs(), mix.groups * mix.pairs(), pass);
  }
  return priors;
}

// Where the first subset's graph for a part starts in `dynamic`.
template <class E>
Index dynamic_offset(const ChannelMix<E>& mix, Index sequence, Index part) {
  return (sequence * mix.subsets * mix.parts + part) * mix.pairs();
}

}  // namespace fedgraph::cpu
