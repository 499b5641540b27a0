// From scores to graphs and back: the mask, the softmax, the gate and the prior. A block takes one head of
// one clip, and a thread one source.
#include "launch.cuh"

namespace fedgraph::gpu {
namespace {

constexpr int kThreads = 128;

struct Head {
  int clip, head;
  int64_t index;  // in [B,S]

  DEVICE explicit Head(const Attention& a)
      : clip(static_cast<int>(blockIdx.x) / a.heads),
        head(static_cast<int>(blockIdx.x) % a.heads),
        index(blockIdx.x) {}
};

// Writes one head's share of a graph, packed both ways. `kJoined` puts all heads in one group.
template <class T, bool kJoined>
class GraphWriter {
 public:
  DEVICE GraphWriter(const Attention& a, Head h, PackedGraphs graphs)
      : a_(a), heads_(kJoined ? a.heads : 1), head_(kJoined ? h.head : 0) {
    const int64_t group = kJoined ? h.clip : h.index;
    along_ = static_cast<T*>(graphs.along) + group * a.joints * heads_ * pitch(1);
    against_ = static_cast<T*>(graphs.against) + group * a.joints * pitch(heads_);
  }

  DEVICE T& along(int source, int target) const {
    return along_[(target * heads_ + head_) * pitch(1) + source];
  }

  // Slot w of frame t's window is the frame t + w - τ/2, whose own window has t in slot τ - 1 - w.
  DEVICE void write(int slot, int joint, int target, float value) const {
    store(along(slot * a_.joints + joint, target), value);
    store(against_[joint * pitch(heads_) + ((a_.window - 1 - slot) * a_.joints + target) * heads_ + head_],
          value);
  }

  DEVICE void zero_row_ends() const {
    const int sources = a_.window * a_.joints;
    for (int joint = thread(); joint < a_.joints; joint += kThreads) {
      for (int i = sources; i < pitch(1); ++i) store(along(i, joint), 0.0f);
      if (head_ > 0) continue;
      for (int i = sources * heads_; i < pitch(heads_); ++i) store(against_[joint * pitch(heads_) + i], 0.0f);
    }
  }

 private:
  DEVICE int pitch(int heads) const { return round_up(a_.window * a_.joints * heads, kGraphAlignment); }

  const Attention& a_;
  int heads_, head_;
  T *along_, *against_;
};

DEVICE float sum_of_parts(const Attention& a, int parts, const float* first) {
  const int64_t size = int64_t{a.clips} * a.heads * a.joints * a.window * a.joints;
  float sum = 0.0f;
  for (int part = 0; part < parts; ++part) sum += first[part * size];
  return sum;
}

// Whether some frame's window has `frame` in `slot`.
DEVICE bool in_slot(const Attention& a, int frame, int slot) {
  const int centre = frame - slot + a.window / 2;
  return centre >= 0 && centre < a.frames;
}

// The neighbourhood's context, less the slot's mean. `totals` is this clip's, from this head's channel on.
template <class T>
DEVICE float slot_contrast(const Attention& a, Head h, const float* totals, int slot) {
  float context = 0.0f, sum = 0.0f;
  for (int joint = 0; joint < a.joints; ++joint) {
    context += a.joint_shares[joint] * totals[joint * a.scalar_channels + kContext * a.heads];
    sum += totals[joint * a.scalar_channels + kMean * a.heads];
  }
  // A later slot misses the clip's first frames, and an earlier slot its last.
  const int shift = slot - a.window / 2, missed = min(max(shift, -shift), a.frames);
  const int64_t first_row = (int64_t{h.clip} * a.frames + (shift > 0 ? 0 : a.frames - missed)) * a.joints;
  const T* means = static_cast<const T*>(a.scalars.data) + kMean * a.heads + h.head;
  for (int row = 0; row < missed * a.joints; ++row) sum -= widen(means[(first_row + row) * a.scalars.stride]);
  return (context - sum / static_cast<float>(a.joints)) / static_cast<float>(a.frames);
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    graph_forward_kernel(const Attention a, int parts, const float* __restrict__ scores,
                         const float* __restrict__ totals, const float* __restrict__ gate_bias,
                         const float* __restrict__ prior, const PackedGraphs graphs) {
  const Head h(a);
  const GraphWriter<T, true> writer(a, h, graphs);
  const int sources = a.window * a.joints;
  totals += int64_t{h.clip} * a.joints * a.scalar_channels + h.head;
  writer.zero_row_ends();
  for (int source = thread(); source < sources; source += kThreads) {
    const int slot = source / a.joints, joint = source % a.joints;
    const float logit = gate_bias[h.head] + slot_contrast<T>(a, h, totals, static_cast<int>(a.gate_slots[source]));
    const float gate = a.gates[h.index * sources + source] = 1.0f / (1.0f + expf(-logit));

    const bool* allowed = a.mask + (h.head * a.joints + joint) * a.joints;
    const int64_t start = h.index * a.joints * sources + source;
    const auto score = [&](int target) {
      const float offset = totals[target * a.scalar_channels + kOffset * a.heads];
      return a.score_scale * (sum_of_parts(a, parts, scores + start + target * sources) + offset);
    };
    float largest = -INFINITY, total = 0.0f;
    for (int target = 0; target < a.joints; ++target) {
      if (allowed[target]) largest = fmaxf(largest, score(target));
    }
    for (int target = 0; target < a.joints; ++target) {
      if (allowed[target]) total += expf(score(target) - largest);
    }
    for (int target = 0; target < a.joints; ++target) {
      const float probability = allowed[target] ? expf(score(target) - largest) / total : 0.0f;
      a.probabilities[start + target * sources] = probability;
      writer.write(slot, joint, target,
                   gate * probability + prior[(h.head * sources + source) * a.joints + target]);
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    graph_backward_kernel(const Attention a, int parts, const float* __restrict__ grad_graph,
                          const GraphGradients out, const PackedGraphs grad_scores) {
  const Head h(a);
  const GraphWriter<T, false> writer(a, h, grad_scores);
  const int sources = a.window * a.joints;
  float* parameters = out.parameters + h.index * (sources * a.joints + 1);
  float* logits = out.logits + h.index * sources;
  writer.zero_row_ends();
  for (int source = thread(); source < sources; source += kThreads) {
    const float* probabilities = a.probabilities + h.index * a.joints * sources + source;
    const float* first = grad_graph + (int64_t{h.clip} * a.joints * a.heads + h.head) * sources + source;
    const auto grad = [&](int target) { return sum_of_parts(a, parts, first + target * a.heads * sources); };
    float grad_gate = 0.0f;
    for (int target = 0; target < a.joints; ++target) grad_gate += probabilities[target * sources] * grad(target);
    const float gate = a.gates[h.index * sources + source];
    logits[source] = grad_gate * gate * (1.0f - gate);
    for (int target = 0; target < a.joints; ++target) {
      const float grad_edge = parameters[source * a.joints + target] = grad(target);
      writer.write(source / a.joints, source % a.joints, target,
                   gate * probabilities[target * sources] * (grad_edge - grad_gate));
    }
  }
  __syncthreads();

  // The sums over sources: for each target, for each slot, and for the gate's bias.
  float* sums = out.sums + h.index * (a.joints + a.window);
  for (int item = thread(); item <= a.joints + a.window; item += kThreads) {
    const int slot = item - a.joints;
    float sum = 0.0f;
    for (int source = 0; source < sources; ++source) {
      if (slot < 0) {
        sum += widen(writer.along(source, item));
      } else if (slot == a.window || a.gate_slots[source] == slot) {
        sum += logits[source];
      }
    }
    (slot == a.window ? parameters[sources * a.joints] : sums[item]) = sum;
  }
}

// A block takes one frame, and a thread one channel of a node at a time.
template <class T>
__global__ void __launch_bounds__(kThreads)
    scalar_gradients_kernel(const Attention a, const float* __restrict__ all_sums) {
  BlockNumber number;
  const int frame = number.take(a.frames), clip = number.take(a.clips);
  T* out = static_cast<T*>(a.scalars.data) + int64_t{blockIdx.x} * a.joints * a.scalars.stride;
  for (int i = thread(); i < a.joints * a.scalar_channels; i += kThreads) {
    const int joint = i / a.scalar_channels, channel = i % a.scalar_channels, kind = channel / a.heads;
    const float* sums = all_sums + (int64_t{clip} * a.heads + channel % a.heads) * (a.joints + a.window);
    float grad = 0.0f;
    if (kind == kOffset) {
      grad = a.score_scale * sums[joint];
    } else if (kind < kScalars) {
      for (int slot = 0; slot < a.window; ++slot) {
        if (kind == kContext || in_slot(a, frame, slot)) grad += sums[a.joints + slot];
      }
      const float share = kind == kContext ? a.joint_shares[joint] : -1.0f / static_cast<float>(a.joints);
      grad *= share / static_cast<float>(a.frames);
    }
    store(out[joint * a.scalars.stride + channel], grad);
  }
}

}  // namespace

void graph_forward(Queue queue, Attention a, int parts, const float* scores, const float* totals,
                   const float* gate_bias, const float* prior, PackedGraphs graphs) {
  require_indexable(int64_t{a.heads} * a.joints * (a.window * a.joints + kGraphAlignment), "graph_forward");
  with_element(queue.element, [&](auto zero) {
    launch<NoSharedMemory>("graph_forward", graph_forward_kernel<decltype(zero)>, int64_t{a.clips} * a.heads,
                           kThreads, queue, a, parts, scores, totals, gate_bias, prior, graphs);
  });
}

void graph_backward(Queue queue, Attention a, int parts, const float* grad_graph, GraphGradients out,
                    PackedGraphs grad_scores) {
  with_element(queue.element, [&](auto zero) {
    launch<NoSharedMemory>("graph_backward", graph_backward_kernel<decltype(zero)>,
                           int64_t{a.clips} * a.heads, kThreads, queue, a, parts, grad_graph, out, grad_scores);
  });
}

void scalar_gradients(Queue queue, Attention a, const float* sums) {
  with_element(queue.element, [&](auto zero) {
    launch<NoSharedMemory>("scalar_gradients", scalar_gradients_kernel<decltype(zero)>,
                           int64_t{a.clips} * a.frames, kThreads, queue, a, sums);
  });
}

}  // namespace fedgraph::gpu
