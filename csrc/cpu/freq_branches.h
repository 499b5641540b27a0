// FreqMixFormer's three ways of mixing frames that are not convolutions. Each takes a whole sequence.
#pragma once

#include "block_layers.h"

namespace fedgraph::cpu {

// The larger one, or a NaN if either is.
template <class V>
FEDGRAPH_INLINE V larger(V a, V b) {
  return (b > a) | (b != b) ? b : a;
}

// The maximum over the three frames around every `stride`-th one.
template <class T>
struct FramePeak {
  Index frames, stride;

  void forward(Frames<const T> x, Frames<T> y) const {
    for (Index t = 0; t < frames; t += stride) {
      const T *before = x.frame(std::max<Index>(t - 1, 0)), *at = x.frame(t),
              *after = x.frame(std::min(t + 1, frames - 1));
      for_each_vector<T>(
          x.joints, x.channels, [=, out = y.frame(t / stride)](Index row, Index c, auto count) {
            const Index i = row * x.stride + c;
            const Vector<T> peak =
                larger(larger(load(before + i, count), load(at + i, count)), load(after + i, count));
            store(out + row * y.stride + c, peak, count);
          });
    }
  }

  // Of equal values, the earliest gets the gradient. `x` and `grad_x` have the same stride.
  void backward(Frames<const T> x, Frames<const T> grad_y, Frames<T> grad_x) const {
    for_each_vector<T>(frames * x.joints, x.channels, [=](Index row, Index c, auto count) {
      store(grad_x.data + row * x.stride + c, Vector<T>{}, count);
    });
    for (Index t = 0; t < frames; t += stride) {
      const Index size = x.joints * x.stride;
      const Index before = std::max<Index>(t - 1, 0) * size, at = t * size,
                  after = std::min(t + 1, frames - 1) * size;
      for_each_vector<T>(x.joints, x.channels,
                         [=, grads = grad_y.frame(t / stride)](Index row, Index c, auto count) {
                           const T* const values = x.data + row * x.stride + c;
                           const Vector<T> a = load(values + before, count), b = load(values + at, count);
                           const Vector<T> grad = load(grads + row * grad_y.stride + c, count), none{};
                           const auto last_wins = load(values + after, count) > (b > a ? b : a);
                           const Vector<T> earlier = last_wins ? none : grad;
                           const auto add = [&](Index frame, Vector<T> share) {
                             T* const sum = grad_x.data + row * x.stride + c + frame;
                             store(sum, load(sum, count) + share, count);
                           };
                           add(before, b > a ? none : earlier);
                           add(at, b > a ? earlier : none);
                           add(after, last_wins ? grad : none);
                         });
    }
  }
};

// The mean and the maximum of a matrix.
template <class T>
struct Pooled {
  explicit Pooled(Matrix<T> values) : peak(values.data[0]) {
    for_each_vector<T>(values.columns, [&](Index c, auto count) {
      Vector<T> sums{}, peaks = load(values.data + c, count);
      for (Index row = 0; row < values.rows; ++row) {
        const Vector<T> value = load(values.row(row) + c, count);
        sums += value;
        peaks = larger(peaks, value);
      }
      mean += sum_lanes(sums);
      for (Index lane = 0; lane < count; ++lane) peak = larger(peak, T(peaks[lane]));
    });
    mean /= values.rows * values.columns;
  }

  // Where the maximum first occurs, in a matrix whose rows are `stride` apart.
  Index peak_at(Matrix<T> values, Index stride) const {
    for (Index row = 0; row < values.rows; ++row) {
      for (Index c = 0; c < values.columns; ++c) {
        if (values.row(row)[c] == peak) return row * stride + c;
      }
    }
    return 0;
  }

  T mean = 0, peak;
};

// Scales each frame by σ(w₀ · its mean + w₁ · its maximum + b).
template <class T>
class FrameGate {
 public:
  FrameGate(BlockReader<T>& reader, Index frames)
      : frames_(frames), weight_(reader.parameter(2)), bias_(reader.parameter(1)) {}

  void forward(Frames<const T> x, Frames<T> y) const {
    for (Index t = 0; t < frames_; ++t) {
      const Matrix<T> frame = x.rows({t, t + 1});
      scale(frame, gate(Pooled<T>(frame)), 0, y.frame(t), y.stride);
    }
  }

  void backward(const Share& share, Frames<const T> x, Frames<const T> grad_y, Frames<T> grad_x) {
    T* const sums = sums_.start(share);
    for (Index t = 0; t < frames_; ++t) {
      const Matrix<T> frame = x.rows({t, t + 1}), grad = grad_y.rows({t, t + 1});
      const Pooled<T> pooled(frame);
      Vector<T> products{};
      for_each_vector<T>(frame.rows, frame.columns, [&](Index row, Index c, auto count) {
        products += load(frame.row(row) + c, count) * load(grad.row(row) + c, count);
      });
      const T factor = gate(pooled), grad_score = sum_lanes(products) * factor * (1 - factor);
      sums[0] += grad_score * pooled.mean, sums[1] += grad_score * pooled.peak, sums[2] += grad_score;
      const T through_mean = grad_score * weight_.value[0] / (frame.rows * frame.columns);
      scale(grad, factor, through_mean, grad_x.frame(t), grad_x.stride);
      grad_x.frame(t)[pooled.peak_at(frame, grad_x.stride)] += grad_score * weight_.value[1];
    }
  }

  void write_gradients() const {
    T sums[3];
    sums_.total(sums);
    std::copy_n(sums, 2, weight_.gradient);
    bias_.gradient[0] = sums[2];
  }

 private:
  T gate(const Pooled<T>& pooled) const {
    return sigmoid(weight_.value[0] * pooled.mean + weight_.value[1] * pooled.peak + bias_.value[0]);
  }

  static void scale(Matrix<T> source, T factor, T shift, T* target, Index stride) {
    for_each_vector<T>(source.rows, source.columns, [=](Index row, Index c, auto count) {
      store(target + row * stride + c, load(source.row(row) + c, count) * factor + shift, count);
    });
  }

  const Index frames_;
  const Parameter<T> weight_, bias_;
  PartialSums<T> sums_{3};
};

// y[t′] = Σ_t x[t] · σ([L α]₊[t] · [L β]₊[t′]), where α is a frame's mean over the first half of the channels
// and β its maximum over the second. y and its gradient have no gaps between their rows.
template <class T>
class FrameAttention {
 public:
  struct Scratch {
    Buffer<T> dense, grad_weights;
    Panels<T> panels;
  };

  FrameAttention(BlockReader<T>& reader, Index frames)
      : frames_(frames), weight_(reader.parameter(frames * frames)), bias_(reader.parameter(frames)) {}

  void forward(Frames<const T> x, T* y, Scratch& scratch) const {
    const Scores scores = score(x);
    const Matrix<T> dense = without_gaps(x, scratch.dense);
    mix({scores.weights.data(), frames_, 1}, dense, y, scratch.panels);
  }

  void backward(const Share& share, Frames<const T> x, const T* grad_y, Frames<T> grad_x, Scratch& scratch) {
    const Index F = frames_, half = x.channels / 2, size = x.joints * x.channels;
    const Scores scores = score(x);
    T* const grad_weights = scratch.grad_weights.reserve(F * F);
    scratch.panels.resize(size, F);
    scratch.panels.put_transposed(0, without_gaps(x, scratch.dense));
    multiply(F, {size}, Left<T>{grad_y, size, 1}, scratch.panels.right(), grad_weights, F);
    mix({scores.weights.data(), 1, F}, {grad_y, F, size, size}, scratch.dense.data(), scratch.panels);
    copy_rows<T>({scratch.dense.data(), F * x.joints, x.channels, x.channels}, grad_x.data, grad_x.stride);

    std::vector<T> grad_sources(F), grad_targets(F), grad_means(F), grad_peaks(F);
    for (Index target = 0; target < F; ++target) {
      for (Index source = 0; source < F; ++source) {
        const T weight = scores.weights[target * F + source];
        const T grad = grad_weights[target * F + source] * weight * (1 - weight);
        grad_sources[source] += grad * scores.targets[target];
        grad_targets[target] += grad * scores.sources[source];
      }
    }
    T* const sums = sums_.start(share);
    for (Index row = 0; row < F; ++row) {
      const T of_source = scores.sources[row] > 0 ? grad_sources[row] : 0;
      const T of_target = scores.targets[row] > 0 ? grad_targets[row] : 0;
      sums[F * F + row] += of_source + of_target;
      for (Index t = 0; t < F; ++t) {
        sums[row * F + t] += of_source * scores.first[t].mean + of_target * scores.second[t].peak;
        grad_means[t] += of_source * weight_.value[row * F + t];
        grad_peaks[t] += of_target * weight_.value[row * F + t];
      }
    }
    for (Index t = 0; t < F; ++t) {
      T* const frame = grad_x.frame(t);
      const T shift = grad_means[t] / (x.joints * half);
      for (Index joint = 0; joint < x.joints; ++joint) {
        for (Index c = 0; c < half; ++c) frame[joint * grad_x.stride + c] += shift;
      }
      frame[half + scores.second[t].peak_at(x.columns(half, half).rows({t, t + 1}), grad_x.stride)] +=
          grad_peaks[t];
    }
  }

  void write_gradients() const {
    std::vector<T> sums(weight_.size + bias_.size);
    sums_.total(sums.data());
    std::copy_n(sums.data(), weight_.size, weight_.gradient);
    std::copy_n(sums.data() + weight_.size, bias_.size, bias_.gradient);
  }

 private:
  struct Scores {
    std::vector<Pooled<T>> first, second;      // each frame's halves
    std::vector<T> sources, targets, weights;  // [L α]₊, [L β]₊, and [target, source]
  };

  Scores score(Frames<const T> x) const {
    const Index half = x.channels / 2;
    Scores scores;
    for (Index t = 0; t < frames_; ++t) {
      scores.first.emplace_back(x.columns(0, half).rows({t, t + 1}));
      scores.second.emplace_back(x.columns(half, half).rows({t, t + 1}));
    }
    for (Index row = 0; row < frames_; ++row) {
      T source = bias_.value[row], target = source;
      for (Index t = 0; t < frames_; ++t) {
        source += weight_.value[row * frames_ + t] * scores.first[t].mean;
        target += weight_.value[row * frames_ + t] * scores.second[t].peak;
      }
      scores.sources.push_back(larger(T{0}, source));
      scores.targets.push_back(larger(T{0}, target));
    }
    scores.weights.resize(frames_ * frames_);
    for (Index target = 0; target < frames_; ++target) {
      for_each_vector<T>(frames_, [&](Index t, auto count) {
        const Vector<T> power =
            exp_nonpositive(-scores.targets[target] * load(scores.sources.data() + t, count));
        store(scores.weights.data() + target * frames_ + t, 1 / (1 + power), count);
      });
    }
    return scores;
  }

  // A row for each frame.
  Matrix<T> without_gaps(Frames<const T> x, Buffer<T>& scratch) const {
    const Index size = x.joints * x.channels;
    copy_rows(x.rows({0, frames_}), scratch.reserve(frames_ * size), x.channels);
    return {scratch.data(), frames_, size, size};
  }

  void mix(Left<T> weights, Matrix<T> frames, T* out, Panels<T>& panels) const {
    panels.resize(frames_, frames.columns);
    panels.put(0, frames);
    multiply(frames_, {frames_}, weights, panels.right(), out, frames.columns);
  }

  const Index frames_;
  const Parameter<T> weight_, bias_;
  PartialSums<T> sums_{weight_.size + bias_.size};
};

}  // namespace fedgraph::cpu
