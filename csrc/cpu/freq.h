// FreqMixFormer's kernels. Every array is contiguous, and every size is at least one.
// fedgraph/ops/frequency/reference.py has their equations.
#pragma once

#include "kernels.h"

namespace fedgraph::cpu {

// Weighted sums of softmax maps whose scores have rank one. Each of G groups mixes J maps into I.
template <class T>
struct RankOneMaps {
  const T* rows;     // [G, J, N]
  const T* columns;  // [G, J, N]
  const T* weight;   // [I, J, N]
  Index groups, maps, mixtures, joints;
};

// `out` and `grad_out` are [G, I, N, N]. Backward computes the maps again.
template <class T>
void rank_one_forward(const RankOneMaps<T>& maps, T* out);
template <class T>
void rank_one_backward(const RankOneMaps<T>& maps, const T* grad_out, T* grad_rows, T* grad_columns);

// An aggregation over joints in which each of C channels has a graph of its own for each of K subsets:
// scale[c] · (dynamic[k, ⌊cI / C⌋] + prior[k, c mod G]), from source to target.
template <class E>
struct ChannelMix {
  Activations<const E> values;  // K·C channels
  const Real<E>* dynamic;       // [B, K, I, N, N]
  const Real<E>* prior;         // [K, G, N, N]
  const Real<E>* scale;         // [B, C]
  Index subsets, parts, groups;

  Index channels() const { return values.channels / subsets; }
  Index pairs() const { return values.joints * values.joints; }
};

template <class E>
struct ChannelMixGradients {
  Activations<E> values;
  Real<E>* dynamic;
  Real<E>* prior;
  Real<E>* scale;  // [B, K, C], still to be summed over subsets
};

template <class E>
void channel_mix_forward(const ChannelMix<E>& mix, Activations<E> y);
template <class E>
void channel_mix_backward(const ChannelMix<E>& mix, Activations<const E> grad_y,
                          const ChannelMixGradients<E>& grads);

}  // namespace fedgraph::cpu
