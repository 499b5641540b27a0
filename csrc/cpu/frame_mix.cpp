// Attention with a graph for each frame. The T dense graphs are never stored. A thread keeps the weights of
// the masked edges for its current sequence, and writes those of one frame over a copy of the prior.
#include <limits>

#include "factors.h"
#include "mixing.h"
#include "scores.h"

namespace fedgraph::cpu {
namespace {

// A number for each edge and frame, with frames along the lanes.
template <class E>
class EdgeSeries {
 public:
  void zero(Index edges, Index frames) { memory_.zeros(edges * (stride_ = padded_stride<Real<E>>(frames))); }
  void resize(Index edges, Index frames) {
    memory_.reserve(edges * (stride_ = padded_stride<Real<E>>(frames)));
  }
  Real<E>* operator[](Index edge) const { return memory_.data() + edge * stride_; }

 private:
  Buffer<Real<E>> memory_;
  Index stride_ = 0;
};

// The softmax over the edges from one source, in a vector of frames.
template <class E>
void softmax(const Scores<E>& scores, const Edges& edges, Index head, Index source, Index frame,
             const EdgeSeries<E>& out) {
  const Range from = edges.from(head, source);
  const auto query = scores.query(head, source);
  const Real<E> scale = Real<E>(1) / scores.head_width();
  Vector<E> highest = broadcast(std::numeric_limits<Real<E>>::lowest()), total{};
  for (Index edge = from.first; edge < from.last; ++edge) {
    const Vector<E> score = scores.products(query, scores.key(head, edges.target(edge)), frame) * scale;
    highest = score > highest ? score : highest;
    store(out[edge] + frame, score);
  }
  for (Index edge = from.first; edge < from.last; ++edge) {
    const Vector<E> power = exp_nonpositive(load(out[edge] + frame) - highest);
    total += power;
    store(out[edge] + frame, power);
  }
  const Vector<E> inverse = 1 / total;
  for (Index edge = from.first; edge < from.last; ++edge)
    store(out[edge] + frame, load(out[edge] + frame) * inverse);
}

// Calls visit(head, source, the first of a vector of frames) for all that `scores` has read.
template <class E, class Visit>
void for_each_softmax(const Scores<E>& scores, Window window, Range heads, Visit visit) {
  for (Index head = heads.first; head < heads.last; ++head) {
    for (Index source = 0; source < window.sources(); ++source) {
      for (Index frame = 0; frame < scores.padded_frames(); frame += kLanes<E>) visit(head, source, frame);
    }
  }
}

template <class E>
class FrameGraphs final : public Graphs<E> {
 public:
  FrameGraphs(const Attention<E>& attention, const Edges& edges, Direction direction)
      : attention_(attention),
        edges_(edges),
        direction_(direction),
        scores_(attention),
        graph_(attention.prior, attention.prior + attention.window.heads * attention.window.graph_size()) {}

  bool differ_between_frames() const override { return true; }

  void prepare(Index sequence, Range frames) override {
    const Window window = attention_.window;
    const Index margin = direction_ == Direction::reversed ? window.reach() : 0;
    sequence_ = sequence;
    frames_ = {std::max<Index>(frames.first - margin, 0),
               std::min(frames.last + margin, attention_.query.frames)};
    probabilities_.resize(edges_.size(), frames_.size());
    Range{0, window.heads}.for_each_part(scores_.heads_at_once(), [&](Range heads) {
      scores_.read(sequence, frames_, heads);
      for_each_softmax(scores_, window, heads, [&](Index head, Index source, Index frame) {
        softmax(scores_, edges_, head, source, frame, probabilities_);
      });
    });
  }

  const Real<E>* at(Index frame, Range heads) override {
    const Window window = attention_.window;
    const Index N = window.joints;
    const Real<E>* const gate = attention_.gate + sequence_ * window.heads * window.sources();
    for (Index head = heads.first; head < heads.last; ++head) {
      for (Index slot = 0; slot < window.slots; ++slot) {
        const Index target_frame = direction_ == Direction::forward ? frame : frame + window.reach() - slot;
        // A target outside the clip has no gradient, so any frame's weights will do for it.
        const Index lane = std::clamp(target_frame, frames_.first, frames_.last - 1) - frames_.first;
        for (Index source = slot * N; source < (slot + 1) * N; ++source) {
          const Index row = head * window.sources() + source;
          const Range from = edges_.from(head, source);
          for (Index edge = from.first; edge < from.last; ++edge) {
            const Index entry = row * N + edges_.target(edge);
            graph_[entry] = gate[row] * probabilities_[edge][lane] + attention_.prior[entry];
          }
        }
      }
    }
    return graph_.data() + heads.first * window.graph_size();
  }

 private:
  const Attention<E>& attention_;
  const Edges& edges_;
  const Direction direction_;
  Scores<E> scores_;
  std::vector<Real<E>> graph_;
  EdgeSeries<E> probabilities_;
  Index sequence_ = 0;
  Range frames_{};
};

template <class E>
GraphsFactory<E> frame_graphs(const Attention<E>& attention, const Edges& edges) {
  return [&](Direction direction) { return std::make_unique<FrameGraphs<E>>(attention, edges, direction); };
}

// Computes the attention's gradients from each frame's ∂A, on one thread.
template <class E>
class FrameGradients {
 public:
  FrameGradients(const Attention<E>& attention, const Edges& edges)
      : attention_(attention), edges_(edges), scores_(attention), frame_grad_(attention.window.graph_size()) {
    probabilities_.resize(edges.size(), attention.query.frames);
    edge_grads_.zero(edges.size(), attention.query.frames);
  }

  // Adds each frame's ∂Aᵀ to `sum`, and keeps its entries on the edges.
  void collect(const GraphGradientTile<E>& tile, Real<E>* sum) {
    const Window window = attention_.window;
    Real<E>* const grad = frame_grad_.data();
    for (Index i = 0; i < tile.frames.size(); ++i) {
      multiply(window.joints, {tile.depth}, tile.h.skip(i * window.joints), tile.windows.skip(i * tile.depth),
               grad, window.sources());
      std::transform(grad, grad + window.graph_size(), sum, sum, std::plus<Real<E>>());
      for (Index source = 0; source < window.sources(); ++source) {
        const Range from = edges_.from(tile.head, source);
        for (Index edge = from.first; edge < from.last; ++edge) {
          edge_grads_[edge][tile.frames.first + i] = grad[edges_.target(edge) * window.sources() + source];
        }
      }
    }
  }

  void finish(Index sequence, Range run, const AttentionGradients<E>& grads) {
    const Window window = attention_.window;
    const Index first_row = sequence * window.heads * window.sources();
    std::fill_n(grads.gate + first_row + run.first * window.sources(), run.size() * window.sources(), 0);
    run.for_each_part(scores_.heads_at_once(), [&](Range heads) {
      scores_.read(sequence, {0, attention_.query.frames}, heads);
      scores_.start_gradients();
      for_each_softmax(scores_, window, heads, [&](Index head, Index source, Index frame) {
        const Index row = first_row + head * window.sources() + source;
        grads.gate[row] += differentiate(head, source, frame, attention_.gate[row]);
      });
      scores_.write_gradients(grads);
    });
  }

 private:
  // Takes the edges' gradients back through one softmax, and returns the gate's.
  Real<E> differentiate(Index head, Index source, Index frame, Real<E> gate) {
    softmax(scores_, edges_, head, source, frame, probabilities_);
    const Range from = edges_.from(head, source);
    Vector<E> expected{};
    for (Index edge = from.first; edge < from.last; ++edge) {
      expected += load(probabilities_[edge] + frame) * load(edge_grads_[edge] + frame);
    }
    const auto query = scores_.query(head, source);
    for (Index edge = from.first; edge < from.last; ++edge) {
      const Vector<E> grad =
          load(probabilities_[edge] + frame) * (load(edge_grads_[edge] + frame) - expected);
      scores_.add_gradient(query, scores_.key(head, edges_.target(edge)), frame,
                           grad * (gate / scores_.head_width()));
    }
    return sum_lanes(expected);
  }

  const Attention<E>& attention_;
  const Edges& edges_;
  Scores<E> scores_;
  Buffer<Real<E>> frame_grad_;
  EdgeSeries<E> probabilities_, edge_grads_;
};

}  // namespace

template <class E>
void frame_forward(const Mix<E>& operands, const Attention<E>& attention, const Real<E>* bias,
                   Activations<E> y) {
  const Edges edges(attention.window, attention.mask);
  mix(operands, frame_graphs(attention, edges), bias, y);
}

template <class E>
void frame_backward(const Mix<E>& operands, const Attention<E>& attention, Activations<const E> grad_y,
                    const MixGradients<E>& mix_grads, const AttentionGradients<E>& attention_grads) {
  const Window window = operands.window;
  const Edges edges(window, attention.mask);
  mix_reversed(operands, frame_graphs(attention, edges), grad_y, mix_grads);

  const GraphGradient<E> gradient(operands, grad_y);
  share_out(grad_y.sequences, window.heads, [&](Share share) {
    typename GraphGradient<E>::Scratch scratch;
    FrameGradients<E> frames(attention, edges);
    share.for_each_run([&](Index sequence, Range heads) {
      gradient.sum_over_frames(
          sequence, heads, scratch, mix_grads.graph,
          [&](const GraphGradientTile<E>& tile, Real<E>* sum) { frames.collect(tile, sum); });
      frames.finish(sequence, heads, attention_grads);
    });
  });
}

#define INSTANTIATE(E)                                                                             \
  template void frame_forward(const Mix<E>&, const Attention<E>&, const Real<E>*, Activations<E>); \
  template void frame_backward(const Mix<E>&, const Attention<E>&, Activations<const E>,           \
                               const MixGradients<E>&, const AttentionGradients<E>&);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
