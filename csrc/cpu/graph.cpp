// Operator G: one graph for each sequence and head, from scores pooled over the clip.
#include <limits>

#include "kernels.h"
#include "scores.h"

namespace fedgraph::cpu {
namespace {

// Calls visit(scores, sequence, heads), after reading those heads over the whole clip.
template <class E, class Visit>
void for_each_group_of_heads(const Attention<E>& attention, Visit visit) {
  share_out(attention.query.sequences, attention.window.heads, [&](Share share) {
    Scores<E> scores(attention);
    share.for_each_run([&](Index sequence, Range run) {
      run.for_each_part(scores.heads_at_once(), [&](Range heads) {
        scores.read(sequence, {0, attention.query.frames}, heads);
        visit(scores, sequence, heads);
      });
    });
  });
}

template <class E>
void masked_softmax(const Scores<E>& scores, const Edges& edges, Index head, Index source, Real<E> scale, Real<E>* row) {
  const Range out = edges.from(head, source);
  const auto query = scores.query(head, source);
  Real<E> highest = std::numeric_limits<Real<E>>::lowest(), total = 0;
  for (Index edge = out.first; edge < out.last; ++edge) {
    const auto key = scores.key(head, edges.target(edge));
    Vector<E> sum{};
    for (Index frame = 0; frame < scores.padded_frames(); frame += kLanes<E>) sum += scores.products(query, key, frame);
    highest = std::max(highest, row[edges.target(edge)] = sum_lanes(sum) * scale);
  }
  for (Index edge = out.first; edge < out.last; ++edge) {
    Real<E>& entry = row[edges.target(edge)];
    total += entry = std::exp(entry - highest);
  }
  for (Index edge = out.first; edge < out.last; ++edge) row[edges.target(edge)] /= total;
}

}  // namespace

template <class E>
void graph_forward(const Attention<E>& attention, Real<E>* probabilities, Real<E>* graph) {
  const Window window = attention.window;
  const Index N = window.joints;
  const Edges edges(window, attention.mask);
  for_each_group_of_heads(attention, [&](const Scores<E>& scores, Index sequence, Range heads) {
    const Real<E> scale = Real<E>(1) / (scores.head_width() * attention.query.frames);
    const Index first_row = (sequence * window.heads + heads.first) * window.sources();
    std::fill_n(probabilities + first_row * N, heads.size() * window.graph_size(), 0);
    for (Index head = heads.first, row = first_row; head < heads.last; ++head) {
      for (Index source = 0; source < window.sources(); ++source, ++row) {
        masked_softmax(scores, edges, head, source, scale, probabilities + row * N);
      }
    }
    const Real<E>* prior = attention.prior + heads.first * window.graph_size();
    for (Index row = first_row; row < first_row + heads.size() * window.sources(); ++row, prior += N) {
      for_each_vector<E>(N, [&](Index v, auto count) {
        const Vector<E> gated = attention.gate[row] * load(probabilities + row * N + v, count);
        store(graph + row * N + v, gated + load(prior + v, count), count);
      });
    }
  });
}

template <class E>
void graph_backward(const Attention<E>& attention, const Real<E>* probabilities, const Real<E>* grad_graph,
                    const AttentionGradients<E>& grads) {
  const Window window = attention.window;
  const Edges edges(window, attention.mask);
  for_each_group_of_heads(attention, [&](Scores<E>& scores, Index sequence, Range heads) {
    const Real<E> scale = Real<E>(1) / (scores.head_width() * attention.query.frames);
    scores.start_gradients();
    for (Index head = heads.first; head < heads.last; ++head) {
      for (Index source = 0; source < window.sources(); ++source) {
        const Index row = (sequence * window.heads + head) * window.sources() + source;
        const Real<E>*probability = probabilities + row * window.joints, *grad = grad_graph + row * window.joints;
        const Range out = edges.from(head, source);
        Real<E> expected = 0;
        for (Index edge = out.first; edge < out.last; ++edge) {
          expected += probability[edges.target(edge)] * grad[edges.target(edge)];
        }
        grads.gate[row] = expected;
        const auto query = scores.query(head, source);
        for (Index edge = out.first; edge < out.last; ++edge) {
          const Index v = edges.target(edge);
          const Vector<E> grad_score = broadcast(attention.gate[row] * probability[v] * (grad[v] - expected) * scale);
          for (Index frame = 0; frame < scores.padded_frames(); frame += kLanes<E>) {
            scores.add_gradient(query, scores.key(head, v), frame, grad_score);
          }
        }
      }
    }
    scores.write_gradients(grads);
  });
}

#define INSTANTIATE(E)                                                   \
  template void graph_forward(const Attention<E>&, Real<E>*, Real<E>*); \
  template void graph_backward(const Attention<E>&, const Real<E>*, const Real<E>*, const AttentionGradients<E>&);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
