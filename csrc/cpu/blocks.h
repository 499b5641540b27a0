// A residual block in one call, forward or backward. docs/kernels.md describes the passes.
#pragma once

#include <functional>
#include <vector>

#include "kernels.h"

namespace fedgraph::cpu {

template <class T>
struct Parameter {
  const T* value;
  T* gradient;  // null in the forward pass
  Index size;
};

// What a batch norm has beside its two parameters.
template <class T>
struct NormState {
  T *running_mean, *running_variance;
  Index channels;
  double momentum, eps, slope;
};

// The parameters and the norms are in the order in which the block's module lists them.
template <class T>
struct Block {
  Activations<const T> x;
  const T* counts;  // [B], how often each sequence enters the statistics; or null for once
  std::vector<Parameter<T>> parameters;
  std::vector<NormState<T>> norms;
  bool training;
  Index width, stride, taps;
  // Gives memory that outlives the forward pass. The backward pass must get the same, in the same order.
  std::function<T*(Index size)> keep;
};

// What STGAT's attention takes from the skeleton.
template <class T>
struct Wiring {
  Window window;
  const bool* mask;         // [S, N, N]
  const T* joint_shares;    // [N], each joint's weight in the neighbourhood average
  const Index* gate_slots;  // [τN], the slot whose gate each source takes
};

// The blocks throw std::invalid_argument if the parameters do not fit the activations.
template <class T>
void stgat_block_forward(const Block<T>& block, const Wiring<T>& wiring, Activations<T> y);
template <class T>
void stgat_block_backward(const Block<T>& block, const Wiring<T>& wiring, Activations<const T> y,
                          Activations<const T> grad_y, Activations<T> grad_x);

// All of FreqMixFormer's block that follows its attention. `residual` is whether the last sum has one.
template <class T>
void freqmix_block_forward(const Block<T>& block, Activations<const T> attended, bool residual,
                           Activations<T> y);
template <class T>
void freqmix_block_backward(const Block<T>& block, Activations<const T> attended, bool residual,
                            Activations<const T> y, Activations<const T> grad_y, Activations<T> grad_x,
                            Activations<T> grad_attended);

}  // namespace fedgraph::cpu
