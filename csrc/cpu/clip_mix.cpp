// Operator M with one graph for each sequence and head.
#include "mixing.h"

namespace fedgraph::cpu {
namespace {

template <class E>
class ClipGraphs final : public Graphs<E> {
 public:
  ClipGraphs(Window window, const Real<E>* all) : window_(window), all_(all) {}

  bool differ_between_frames() const override { return false; }
  void prepare(Index sequence, Range) override { sequence_ = sequence; }

  const Real<E>* at(Index, Range heads) override {
    return all_ + (sequence_ * window_.heads + heads.first) * window_.graph_size();
  }

 private:
  const Window window_;
  const Real<E>* const all_;
  Index sequence_ = 0;
};

template <class E>
GraphsFactory<E> clip_graphs(Window window, const Real<E>* graph) {
  return [=](Direction) { return std::make_unique<ClipGraphs<E>>(window, graph); };
}

}  // namespace

template <class E>
void mix_forward(const Mix<E>& operands, const Real<E>* graph, const Real<E>* bias, Activations<E> y) {
  mix(operands, clip_graphs<E>(operands.window, graph), bias, y);
}

template <class E>
void mix_backward(const Mix<E>& operands, const Real<E>* graph, Activations<const E> grad_y,
                  const MixGradients<E>& grads) {
  const Window window = operands.window;
  mix_reversed(operands, clip_graphs<E>(window, graph), grad_y, grads);

  const GraphGradient<E> gradient(operands, grad_y);
  share_out(grad_y.sequences, window.heads, [&](Share share) {
    typename GraphGradient<E>::Scratch scratch;
    share.for_each_run([&](Index sequence, Range heads) {
      gradient.sum_over_frames(sequence, heads, scratch, grads.graph,
                               [&](const GraphGradientTile<E>& tile, Real<E>* sum) {
                                 multiply_add(window.joints, {tile.depth, tile.frames.size()}, tile.h,
                                              tile.windows, sum, window.sources());
                               });
    });
  });
}

#define INSTANTIATE(E)                                                                      \
  template void mix_forward(const Mix<E>&, const Real<E>*, const Real<E>*, Activations<E>); \
  template void mix_backward(const Mix<E>&, const Real<E>*, Activations<const E>, const MixGradients<E>&);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
