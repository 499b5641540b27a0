// STGAT's attention as a layer of a block: the queries, keys and gates, then operators G and M.
#pragma once

#include <numeric>

#include "block_layers.h"

namespace fedgraph::cpu {

// gate[s, w] = σ(the mean, over head s's channels, of W · centre + b − slot w's mean of x), where the centre
// is the clip's mean of the neighbourhood average.
template <class T>
class SlotGates {
 public:
  SlotGates(BlockReader<T>& reader, const Wiring<T>& wiring)
      : x_(reader.block.x),
        wiring_(wiring),
        weight_(reader.parameter(C * C)),
        bias_(reader.parameter(C)),
        centres_(reader.block.keep(x_.sequences * C)) {}

  // Writes one sequence's gates, [S, τN].
  void forward(Index sequence, T* gates) const {
    T* const centre = centres_ + sequence * C;
    std::fill_n(centre, C, 0);
    std::vector<T> frame_sum(C), contrasts(groups_ * window_.slots);
    for (Index t = 0; t < x_.frames; ++t) {
      const Matrix<T> frame = frames_of(x_, sequence).rows({t, t + 1});
      for_each_vector<T>(C, [&](Index c, auto count) {
        Vector<T> sum{}, weighted{};
        for (Index joint = 0; joint < frame.rows; ++joint) {
          const Vector<T> value = load(frame.row(joint) + c, count);
          sum += value, weighted += value * wiring_.joint_shares[joint];
        }
        store(frame_sum.data() + c, sum, count);
        store(centre + c, load(centre + c, count) + weighted / T(x_.frames), count);
      });
      for (Index group = 0; group < groups_; ++group) {
        const T* const first = frame_sum.data() + group * group_size_;
        const T share = std::accumulate(first, first + group_size_, T{0}) / (x_.frames * x_.joints);
        for (Index slot = 0; slot < window_.slots; ++slot)
          contrasts[group * window_.slots + slot] -= in_slot(t, slot) ? share : 0;
      }
    }
    for (Index c = 0; c < C; ++c) {
      const T projected = std::inner_product(centre, centre + C, weight_.value + c * C, bias_.value[c]);
      for (Index slot = 0; slot < window_.slots; ++slot)
        contrasts[c / group_size_ * window_.slots + slot] += projected;
    }
    for (T& contrast : contrasts) contrast = sigmoid(contrast / group_size_);
    for (Index head = 0; head < window_.heads; ++head) {
      const T* const by_slot = contrasts.data() + head % groups_ * window_.slots;
      for (Index source = 0; source < window_.sources(); ++source)
        *gates++ = by_slot[wiring_.gate_slots[source]];
    }
  }

  // Adds to one sequence's `grad_x`.
  void backward(const Share& share, Index sequence, const T* gates, const T* grad_gates, Frames<T> grad_x) {
    std::vector<T> grad_contrasts(groups_ * window_.slots), grad_centre(C), grad_frame(C);
    for (Index head = 0; head < window_.heads; ++head) {
      T* const by_slot = grad_contrasts.data() + head % groups_ * window_.slots;
      for (Index source = 0; source < window_.sources(); ++source, ++gates)
        by_slot[wiring_.gate_slots[source]] += *grad_gates++ * *gates * (1 - *gates) / group_size_;
    }
    T *const weight_sums = weight_sums_.start(share), *const bias_sums = bias_sums_.start(share);
    for (Index c = 0; c < C; ++c) {
      const T* const by_slot = grad_contrasts.data() + c / group_size_ * window_.slots;
      const T grad = std::accumulate(by_slot, by_slot + window_.slots, T{0});
      bias_sums[c] += grad;
      add_scaled(centres_ + sequence * C, grad, C, weight_sums + c * C);
      add_scaled(weight_.value + c * C, grad / x_.frames, C, grad_centre.data());
    }
    for (Index t = 0; t < x_.frames; ++t) {
      for (Index group = 0; group < groups_; ++group) {
        T grad = 0;
        for (Index slot = 0; slot < window_.slots; ++slot)
          grad -= in_slot(t, slot) ? grad_contrasts[group * window_.slots + slot] : 0;
        std::fill_n(grad_frame.data() + group * group_size_, group_size_, grad / (x_.frames * x_.joints));
      }
      for_each_vector<T>(x_.joints, C, [&, frame = grad_x.frame(t)](Index joint, Index c, auto count) {
        const Vector<T> grad = load(grad_frame.data() + c, count) +
                               load(grad_centre.data() + c, count) * wiring_.joint_shares[joint];
        store(frame + joint * C + c, load(frame + joint * C + c, count) + grad, count);
      });
    }
  }

  void write_gradients() const { weight_sums_.total(weight_.gradient), bias_sums_.total(bias_.gradient); }

 private:
  // Whether some frame's window has frame t in this slot.
  bool in_slot(Index t, Index slot) const {
    const Index centre = t - slot + window_.reach();
    return centre >= 0 && centre < x_.frames;
  }

  const Activations<const T> x_;
  const Wiring<T>& wiring_;
  const Window window_ = wiring_.window;
  // Each head's gate sees its own share of the channels, or all of them if they cannot be shared out.
  const Index C = x_.channels, groups_ = C % window_.heads ? 1 : window_.heads, group_size_ = C / groups_;
  const Parameter<T> weight_, bias_;
  T* const centres_;
  PartialSums<T> weight_sums_{C * C}, bias_sums_{C};
};

template <class T>
class AttentionLayer {
 public:
  AttentionLayer(BlockReader<T>& reader, const Wiring<T>& wiring) : reader_(reader), wiring_(wiring) {}

  void forward(Activations<T> y) {
    for_each_tile<T>(x_, [&](const Tile& tile, Buffer<T>*) {
      query_.forward(tile, tile.of(x_), tile.of(queries_));
      key_.forward(tile, tile.of(x_), tile.of(keys_));
    });
    for_each_sequence(
        [&](const Share&, Index sequence) { gate_.forward(sequence, gates_ + sequence * gate_count_); });
    graph_forward(attention(), probabilities_, graphs_);
    mix_forward<T>({window_, x_, weight_.value}, graphs_, bias_.value, y);
  }

  // Adds to `grad_x`.
  void backward(Activations<const T> grad_y, Activations<T> grad_x) {
    const Index B = x_.sequences, C = x_.channels, S = window_.heads;
    Buffer<T> memory[3], grad_graphs(B * prior_.size), by_head(weight_.size), grad_pads(B * scores_),
        grad_gates(B * gate_count_);
    const Activations<T> through_mix = batch_in(memory[0], x_),
                         grad_queries = batch_in<T>(memory[1], queries_),
                         grad_keys = batch_in<T>(memory[2], keys_);
    mix_backward<T>({window_, x_, weight_.value}, graphs_, grad_y,
                    {through_mix, grad_graphs.data(), by_head.data(), bias_.gradient});
    graph_backward<T>(attention(), probabilities_, grad_graphs.data(),
                      {grad_queries, grad_keys, grad_pads.data(), grad_gates.data()});
    for_each_tile<T>(x_, [&](const Tile& tile, Buffer<T>*) {
      add_rows<T>(tile.of(through_mix).rows(tile.frames), tile.of(grad_x).frame(tile.frames.first), C);
      for (const auto& [layer, grad] : {std::pair{&query_, grad_queries}, {&key_, grad_keys}}) {
        layer->add_weight_gradient(tile, tile.of(x_), tile.of(grad));
        layer->input_gradient(tile, tile.of(grad), tile.of(grad_x), true);
      }
    });
    for_each_sequence([&](const Share& share, Index sequence) {
      const Index first = sequence * gate_count_;
      gate_.backward(share, sequence, gates_ + first, grad_gates.data() + first, frames_of(grad_x, sequence));
    });
    query_.write_gradients(), key_.write_gradients(), gate_.write_gradients();
    add_column_sums(Matrix<T>{grad_pads.data(), B, scores_, scores_}, query_.bias().gradient);
    std::fill_n(prior_.gradient, prior_.size, 0);
    add_rows<T>({grad_graphs.data(), B, prior_.size, prior_.size}, prior_.gradient, 0);
    for (Index head = 0; head < S; ++head)
      copy_rows<T>({by_head.data() + head * width_ * C, width_, C, C}, weight_.gradient + head * C, S * C);
  }

 private:
  // A query outside the clip is that of zeros, which is the bias.
  Attention<T> attention() const {
    return {window_, queries_, keys_, query_.bias().value, gates_, prior_.value, wiring_.mask};
  }

  template <class Visit>
  void for_each_sequence(Visit visit) const {
    share_out(1, x_.sequences, [&](Share share) {
      for (Index sequence = share.flat.first; sequence < share.flat.last; ++sequence) visit(share, sequence);
    });
  }

  BlockReader<T>& reader_;
  const Wiring<T>& wiring_;
  const Window window_ = wiring_.window;
  const Activations<const T> x_ = reader_.block.x;
  const Index width_ = reader_.block.width, scores_ = round_up(width_, window_.heads);
  const Index gate_count_ = window_.heads * window_.sources();

  // The layers take their parameters in this order.
  const Parameter<T> prior_ = reader_.parameter(window_.heads * window_.graph_size());
  ConvolutionLayer<T> query_{reader_, {x_.channels, scores_, x_.frames}}, key_{reader_, query_.shape};
  SlotGates<T> gate_{reader_, wiring_};
  const Parameter<T> weight_ = reader_.parameter(width_ * window_.heads * x_.channels),
                     bias_ = reader_.parameter(width_);

  const Activations<T> queries_ = reader_.kept(x_.frames, scores_), keys_ = reader_.kept(x_.frames, scores_);
  T* const gates_ = reader_.block.keep(x_.sequences * gate_count_);
  T* const probabilities_ = reader_.block.keep(x_.sequences * prior_.size);
  T* const graphs_ = reader_.block.keep(x_.sequences * prior_.size);
};

}  // namespace fedgraph::cpu
