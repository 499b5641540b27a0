// The products of queries and keys, along the few edges that the mask allows.
//
// A head is too narrow to fill a vector, so queries and keys are transposed to have frames along the lanes.
// A window's slot is then an offset of one lane.
#pragma once

#include <vector>

#include "buffer.h"
#include "kernels.h"
#include "simd.h"
#include "threads.h"

namespace fedgraph::cpu {

// The edges of every head's graph, ordered by head, source and target.
class Edges {
 public:
  Edges(Window window, const bool* mask) : sources_(window.sources()) {
    const Index N = window.joints;
    for (Index head = 0; head < window.heads; ++head) {
      for (Index source = 0; source < sources_; ++source) {
        const bool* const allowed = mask + (head * N + source % N) * N;
        for (Index target = 0; target < N; ++target) {
          if (allowed[target]) targets_.push_back(target);
        }
        ends_.push_back(targets_.size());
      }
    }
  }

  Index size() const { return targets_.size(); }
  Index target(Index edge) const { return targets_[edge]; }
  Range from(Index head, Index source) const {
    return {ends_[head * sources_ + source], ends_[head * sources_ + source + 1]};
  }

 private:
  Index sources_;
  std::vector<Index> ends_{0}, targets_;
};

// The queries and keys of a few heads over some frames of one sequence, and their gradients.
template <class E>
class Scores {
 public:
  // Where one head's queries for a source, or keys for a target, start.
  struct Query {
    Index offset;
  };
  struct Key {
    Index offset;
  };

  explicit Scores(const Attention<E>& attention)
      : attention_(attention), head_width_(attention.query.channels / attention.window.heads) {}

  // The number of heads that fill a vector along the channels, as the transposition needs.
  Index heads_at_once() const { return divide_up(L, head_width_); }
  Index head_width() const { return head_width_; }
  Index padded_frames() const { return key_stride_; }

  // Frames outside the clip have the padding for a query, and zeros for a key.
  void read(Index sequence, Range frames, Range heads) {
    const Index N = attention_.window.joints, reach = attention_.window.reach();
    if (sequence != sequence_) {
      const Index size = frames.size() * N * attention_.key.channels;
      prefetch_all(attention_.query.frame(sequence, frames.first), size);
      prefetch_all(attention_.key.frame(sequence, frames.first), size);
    }
    sequence_ = sequence, frames_ = frames, heads_ = heads;
    channels_ = heads.size() * head_width_;
    key_stride_ = round_up(frames.size(), L);
    query_stride_ = round_up(key_stride_ + 2 * reach, L);
    read(attention_.query, attention_.query_pad, query_frames(),
         queries_.reserve(N * channels_ * query_stride_), query_stride_);
    read(attention_.key, nullptr, frames, keys_.reserve(N * channels_ * key_stride_), key_stride_);
  }

  Query query(Index head, Index source) const {
    Index slot = 0;
    for (; source >= attention_.window.joints; ++slot)
      source -= attention_.window.joints;  // quicker than dividing
    return {series(head, source) * query_stride_ + slot};
  }

  Key key(Index head, Index target) const { return {series(head, target) * key_stride_}; }

  // ⟨query, key⟩ in each of a vector of frames.
  FEDGRAPH_INLINE Vector<E> products(Query query, Key key, Index frame) const {
    const Real<E>*queries = queries_.data() + query.offset + frame, *keys = keys_.data() + key.offset + frame;
    Vector<E> sum{};
    for (Index e = 0; e < head_width_; ++e)
      sum += load(queries + e * query_stride_) * load(keys + e * key_stride_);
    return sum;
  }

  void start_gradients() {
    const Index all_series = attention_.window.joints * channels_;
    grad_queries_.zeros(all_series * query_stride_);
    grad_keys_.zeros(all_series * key_stride_);
  }

  // Takes the gradient of `products` back to the query and the key.
  FEDGRAPH_INLINE void add_gradient(Query query, Key key, Index frame, Vector<E> grad) {
    const Real<E>*queries = queries_.data(), *keys = keys_.data();
    Real<E>*grad_queries = grad_queries_.data(), *grad_keys = grad_keys_.data();
    const Index query_stride = query_stride_, key_stride = key_stride_;
    Index q = query.offset + frame, k = key.offset + frame;
    for (Index left = head_width_; left > 0; --left, q += query_stride, k += key_stride) {
      store(grad_queries + q, load(grad_queries + q) + grad * load(keys + k));
      store(grad_keys + k, load(grad_keys + k) + grad * load(queries + q));
    }
  }

  // The whole clip must have been read.
  void write_gradients(const AttentionGradients<E>& grads) const {
    const Index reach = attention_.window.reach();
    if (heads_.first == 0) {
      const Index size = frames_.size() * grads.key.joints * grads.key.channels;
      prefetch_all(grads.query.frame(sequence_, 0), size), prefetch_all(grads.key.frame(sequence_, 0), size);
    }
    write(grad_queries_.data() + reach, query_stride_, grads.query);
    write(grad_keys_.data(), key_stride_, grads.key);
    Real<E>* const grad_pad = grads.query_pad + sequence_ * grads.query.channels + heads_.first * head_width_;
    std::fill_n(grad_pad, channels_, 0);
    const Real<E>* series = grad_queries_.data();
    for (Index joint = 0; joint < attention_.window.joints; ++joint) {
      for (Index channel = 0; channel < channels_; ++channel, series += query_stride_) {
        for (Index i = 0; i < reach; ++i) grad_pad[channel] += series[i] + series[reach + frames_.size() + i];
      }
    }
  }

 private:
  static constexpr Index L = kLanes<E>;

  Index series(Index head, Index joint) const {
    return joint * channels_ + (head - heads_.first) * head_width_;
  }

  Range query_frames() const {
    return {frames_.first - attention_.window.reach(), frames_.last + attention_.window.reach()};
  }

  void read(Activations<const E> source, const Real<E>* pad, Range frames, Real<E>* target,
            Index stride) const {
    const Index first_channel = heads_.first * head_width_;
    for (Index at = 0; at < stride; at += L) {
      for (Index joint = 0; joint < source.joints; ++joint) {
        for (Index channel = 0; channel < channels_; channel += L) {
          const Index count = std::min(L, channels_ - channel),
                      column = joint * source.channels + first_channel + channel;
          const Vector<E> outside = pad ? load(pad + first_channel + channel, count) : Vector<E>{};
          Vector<E> square[L];
          FEDGRAPH_UNROLL
          for (Index i = 0; i < L; ++i) {
            const Index frame = frames.first + at + i;
            const bool inside = frame >= 0 && frame < std::min(source.frames, frames.last);
            square[i] = inside ? load(source.frame(sequence_, frame) + column, count) : outside;
          }
          transpose(square);
          FEDGRAPH_UNROLL
          for (Index i = 0; i < L; ++i) {
            if (i < count) store(target + (joint * channels_ + channel + i) * stride + at, square[i]);
          }
        }
      }
    }
  }

  void write(const Real<E>* source, Index stride, Activations<E> target) const {
    for (Index at = 0; at < target.frames; at += L) {
      for (Index joint = 0; joint < target.joints; ++joint) {
        for (Index channel = 0; channel < channels_; channel += L) {
          const Index count = std::min(L, channels_ - channel);
          const Index column = joint * target.channels + heads_.first * head_width_ + channel;
          Vector<E> square[L];
          FEDGRAPH_UNROLL
          for (Index i = 0; i < L; ++i) {
            square[i] =
                i < count ? load(source + (joint * channels_ + channel + i) * stride + at) : Vector<E>{};
          }
          transpose(square);
          FEDGRAPH_UNROLL
          for (Index i = 0; i < L; ++i) {
            if (at + i < target.frames) store(target.frame(sequence_, at + i) + column, square[i], count);
          }
        }
      }
    }
  }

  const Attention<E>& attention_;
  const Index head_width_;
  Index sequence_ = -1, channels_ = 0, query_stride_ = 0, key_stride_ = 0;
  Range frames_{}, heads_{};
  Buffer<Real<E>> queries_, keys_, grad_queries_, grad_keys_;  // [N, channels, stride]
};

}  // namespace fedgraph::cpu
