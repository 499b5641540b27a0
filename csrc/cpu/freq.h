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
  const T* basis;    // [N, N], which each mixture is multiplied by; or null
  Index groups, maps, mixtures, joints;
};

// `out` and `grad_out` are [G, I, N, N]. Backward computes the maps again.
template <class T>
void rank_one_forward(const RankOneMaps<T>& maps, T* out);
template <class T>
void rank_one_backward(const RankOneMaps<T>& maps, const T* grad_out, T* grad_rows, T* grad_columns);

// Projects x to K subsets of C channels, aggregates over joints, and gates the channels. Channel c of subset
// k has the graph dynamic[k, ⌊cI / C⌋] + prior[k, c mod G], from source to target.
template <class E>
struct ChannelMix {
  Activations<const E> x;
  const Real<E>* weight;     // [K·C, x.channels]
  const Real<E>* bias;       // [K·C]
  const Real<E>* dynamic;    // [B, K, I, N, N]
  const Real<E>* prior;      // [K, G, N, N]
  const Real<E>* gate_taps;  // [3]
  Index channels, subsets, parts, groups;

  Index nodes() const { return x.frames * x.joints; }
  Index pairs() const { return x.joints * x.joints; }
};

// What forward leaves for backward, in the kernels' own order of channels.
template <class E, class Wide>
struct ChannelMixPlanes {
  Wide* mixed;  // [B, C, T·N], before the gate. Forward takes null if no backward follows.
  E* values;    // [B, K·C, T·N]. If this is null, backward projects x again.
};

template <class E>
struct ChannelMixGradients {
  Activations<E> x;
  Real<E>*weight, *bias, *dynamic, *prior, *gate_taps;
};

template <class E>
void channel_mix_forward(const ChannelMix<E>& mix, Activations<E> y, ChannelMixPlanes<E, Real<E>> kept);
template <class E>
void channel_mix_backward(const ChannelMix<E>& mix, ChannelMixPlanes<const E, const Real<E>> kept,
                          Activations<const E> grad_y, const ChannelMixGradients<E>& grads);

}  // namespace fedgraph::cpu
