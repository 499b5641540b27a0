// Operator M and its gradients, for graphs from any source.
//
// A window is τN consecutive rows, so it is never unfolded. Z, the aggregated features, exists only for a
// few frames and heads at a time, and is projected while it is in cache.
//
// Backward does not need Z. It aggregates ∂Y along the reversed edges into R, with the same code that
// aggregates X into Z. Then ∂X is R projected by the transposed weights, and ∂W is RᵀX.
#pragma once

#include <memory>
#include <vector>

#include "factors.h"
#include "kernels.h"
#include "threads.h"

namespace fedgraph::cpu {

enum class Direction { forward, reversed };

// The graphs that one thread mixes with.
template <class E>
class Graphs {
 public:
  virtual ~Graphs() = default;
  virtual bool differ_between_frames() const = 0;
  // Must be called before `at` for any of these frames.
  virtual void prepare(Index sequence, Range frames) = 0;
  // [heads, τN, N]: the edges into a frame or, for the reversed direction, out of it.
  virtual const Real<E>* at(Index frame, Range heads) = 0;
};

template <class E>
using GraphsFactory = std::function<std::unique_ptr<Graphs<E>>(Direction)>;

template <class E>
void mix(const Mix<E>& mix, const GraphsFactory<E>& graphs, const Real<E>* bias, Activations<E> y);

// Fills all gradients but the graph's.
template <class E>
void mix_reversed(const Mix<E>& mix, const GraphsFactory<E>& graphs, Activations<const E> grad_y,
                  const MixGradients<E>& grads);

// The factors of ∂Aᵀ = H · Xᵀ, where H = ∂Y · W, for one head over a few frames. A frame is a segment.
template <class E>
struct GraphGradientTile {
  Index head;
  Range frames;
  Index depth;
  Left<E> h;
  Right<E> windows;
};

template <class E>
class GraphGradient {
 public:
  GraphGradient(const Mix<E>& mix, Activations<const E> grad_y);

  // Each thread has one.
  struct Scratch {
    Panels<E> windows;
    Buffer<E> h;
    Buffer<Real<E>> grad_words, h_words, sums;
  };

  // Fills the part of `grad_graph` that these heads own. add(tile, sum) must add the tile's product to `sum`.
  using Add = std::function<void(const GraphGradientTile<E>&, Real<E>*)>;
  void sum_over_frames(Index sequence, Range heads, Scratch& scratch, Real<E>* grad_graph,
                       const Add& add) const;

 private:
  const Mix<E>& mix_;
  Activations<const E> grad_y_;
  std::vector<Panels<E>> weights_;  // [C′, C] for each head
};

}  // namespace fedgraph::cpu
