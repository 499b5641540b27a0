// Operator G: one graph for each sequence and head, from scores pooled over the clip.
#include <limits>
#include <numeric>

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

// Each edge's score, less the highest from its source.
template <class E>
void shifted_scores(const Scores<E>& scores, const Edges& edges, Index head, Index source, Real<E> scale,
                    Real<E>* out) {
  const Range from = edges.from(head, source);
  const auto query = scores.query(head, source);
  Real<E> highest = std::numeric_limits<Real<E>>::lowest();
  for (Index edge = from.first; edge < from.last; ++edge) {
    const auto key = scores.key(head, edges.target(edge));
    Vector<E> sum{};
    for (Index frame = 0; frame < scores.padded_frames(); frame += kLanes<E>)
      sum += scores.products(query, key, frame);
    out[edge] = sum_lanes(sum) * scale;
    highest = std::max(highest, out[edge]);
  }
  for (Index edge = from.first; edge < from.last; ++edge) out[edge] -= highest;
}

}  // namespace

template <class E>
void graph_forward(const Attention<E>& attention, Real<E>* probabilities, Real<E>* graph) {
  const Window window = attention.window;
  const Index N = window.joints, sources = window.sources();
  const Edges edges(window, attention.mask);
  for_each_group_of_heads(attention, [&](const Scores<E>& scores, Index sequence, Range heads) {
    const Real<E> scale = Real<E>(1) / (scores.head_width() * attention.query.frames);
    const Buffer<Real<E>> memory(edges.size());
    Real<E>* const powers = memory.data();
    for (Index head = heads.first; head < heads.last; ++head) {
      for (Index source = 0; source < sources; ++source)
        shifted_scores(scores, edges, head, source, scale, powers);
      const Range all{edges.from(head, 0).first, edges.from(head, sources - 1).last};
      for_each_vector<E>(all.size(), [&](Index at, auto count) {
        store(powers + all.first + at, exp_nonpositive(load(powers + all.first + at, count)), count);
      });

      const Index first_row = (sequence * window.heads + head) * sources;
      std::fill_n(probabilities + first_row * N, window.graph_size(), 0);
      std::copy_n(attention.prior + head * window.graph_size(), window.graph_size(), graph + first_row * N);
      for (Index source = 0, row = first_row; source < sources; ++source, ++row) {
        const Range from = edges.from(head, source);
        const Real<E> inverse = 1 / std::accumulate(powers + from.first, powers + from.last, Real<E>(0));
        for (Index edge = from.first; edge < from.last; ++edge) {
          const Index entry = row * N + edges.target(edge);
          probabilities[entry] = powers[edge] * inverse;
          graph[entry] += attention.gate[row] * probabilities[entry];
        }
      }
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
        const Real<E>*probability = probabilities + row * window.joints,
              *grad = grad_graph + row * window.joints;
        const Range out = edges.from(head, source);
        Real<E> expected = 0;
        for (Index edge = out.first; edge < out.last; ++edge) {
          expected += probability[edges.target(edge)] * grad[edges.target(edge)];
        }
        grads.gate[row] = expected;
        const auto query = scores.query(head, source);
        for (Index edge = out.first; edge < out.last; ++edge) {
          const Index v = edges.target(edge);
          const Vector<E> grad_score =
              broadcast(attention.gate[row] * probability[v] * (grad[v] - expected) * scale);
          for (Index frame = 0; frame < scores.padded_frames(); frame += kLanes<E>) {
            scores.add_gradient(query, scores.key(head, v), frame, grad_score);
          }
        }
      }
    }
    scores.write_gradients(grads);
  });
}

#define INSTANTIATE(E)                                                              \
  template void graph_forward(const Attention<E>&, Real<E>*, Real<E>*);             \
  template void graph_backward(const Attention<E>&, const Real<E>*, const Real<E>*, \
                               const AttentionGradients<E>&);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
