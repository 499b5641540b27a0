// The layers that blocks are made of. Each works on a tile of a few frames, so that the next layer finds the
// tile in the cache. A batch norm needs sums over the whole batch, so a pass over the batch ends at each one.
#pragma once

#include <optional>

#include "blocks.h"
#include "convolution.h"

namespace fedgraph::cpu {

// Hands a block's parameters and memory to its layers, in order.
template <class T>
class BlockReader {
 public:
  BlockReader(const Block<T>& block, Pass pass) : block(block), pass(pass) {}

  Parameter<T> parameter(Index size);
  NormState<T> norm(Index channels);
  Activations<T> kept(Index frames, Index channels);
  // Throws if a parameter or a norm is left over.
  void finish() const;

  const Block<T>& block;
  const Pass pass;

 private:
  size_t parameters_ = 0, norms_ = 0;
};

// Some frames of one sequence, and the thread that works on them.
struct Tile {
  const Share& share;
  Index sequence;
  Range frames;

  Tile on(Range other) const { return {share, sequence, other}; }

  template <class E>
  Frames<E> of(Activations<E> activations) const {
    return frames_of(activations, sequence);
  }
};

// The frames in a tile.
constexpr Index tile_frames(Index joints) { return std::max<Index>((128 + joints / 2) / joints, 1); }

// One pass over a batch with the shape of `like`. Each thread has two buffers of its own for `visit`.
template <class T>
void for_each_tile(Activations<const T> like, const std::function<void(const Tile&, Buffer<T>*)>& visit);

template <class T>
class ConvolutionLayer {
 public:
  ConvolutionLayer(BlockReader<T>& reader, ConvolutionShape shape);

  // `tile` has frames of the output.
  void forward(const Tile& tile, Frames<const T> x, Frames<T> y) const;
  void add_weight_gradient(const Tile& tile, Frames<const T> x, Frames<const T> grad_y);
  // `tile` has frames of the input.
  void input_gradient(const Tile& tile, Frames<const T> grad_y, Frames<T> grad_x, bool add = false) const;
  void write_gradients() const;

  Parameter<T> bias() const { return bias_; }

  const ConvolutionShape shape;

 private:
  const Parameter<T> weight_, bias_;
  const Convolver<T> convolver_;
  WeightGradient<T> gradient_{shape};
};

// Forward: `measure` every tile, `finish_measuring`, then `apply`.
// Backward: `add_gradient` for every tile, `write_gradients`, then `input_gradient`.
template <class T>
class NormLayer {
 public:
  NormLayer(BlockReader<T>& reader, Index frames, Index channels);

  void measure(const Tile& tile, Frames<const T> x);
  void finish_measuring();
  // y = leaky_relu(batch_norm(x) + residual). The residual may be absent, or have a norm of its own.
  void apply(const Tile& tile, Frames<const T> x, Frames<T> y, Frames<const T> residual = {},
             const NormLayer* residual_norm = nullptr) const;

  // `grad_sum` is the gradient before the activation, and may be `grad_y`.
  void undo_activation(const Tile& tile, Frames<const T> y, Frames<const T> grad_y, Frames<T> grad_sum) const;
  void add_gradient(const Tile& tile, Frames<const T> x, Frames<const T> grad_sum);
  void write_gradients();
  // `grad_x` may be `grad_sum`. It gets as many channels as it has, from channel `first` on.
  void input_gradient(const Tile& tile, Frames<const T> x, Frames<const T> grad_sum, Frames<T> grad_x,
                      Index first = 0) const;

 private:
  struct Affine {
    const T *mean, *scale, *bias;

    FEDGRAPH_INLINE Vector<T> operator()(Vector<T> x, Index c, Index count) const {
      return (x - load(mean + c, count)) * load(scale + c, count) + load(bias + c, count);
    }
  };

  Affine affine() const { return {mean_, scale_.data(), bias_.value}; }
  T count(const Tile& tile) const { return block_.counts ? block_.counts[tile.sequence] : 1; }
  void derive_scales();

  const Block<T>& block_;
  const Index channels_;
  const Parameter<T> weight_, bias_;
  const NormState<T> state_;
  T *const mean_, *const inverse_deviation_;
  double rows_ = 0;
  PartialSums<double> sums_{2 * channels_};
  std::vector<T> scale_, offset_, tilt_;
};

// The residual path of a block that changes the width or the frame rate: a pointwise map and a batch norm.
template <class T>
class Shortcut {
 public:
  Shortcut(BlockReader<T>& reader, ConvolutionShape shape);

  ConvolutionLayer<T> convolution;
  NormLayer<T> norm;
  const Activations<T> projected;
};

// y = leaky_relu(norm(main) + R(source)), where R is a shortcut, the identity, or zero without a source.
template <class T>
class ResidualSum {
 public:
  ResidualSum(NormLayer<T>& norm, Activations<const T> main, Activations<const T> source,
              std::optional<Shortcut<T>>& shortcut)
      : norm_(norm), main_(main), source_(source), shortcut_(shortcut ? &*shortcut : nullptr) {}

  // Runs the shortcut on a tile of the source.
  void project(const Tile& tile);
  void measure(const Tile& tile) { norm_.measure(tile, tile.of(main_)); }
  void finish_measuring();
  void apply(const Tile& tile, Frames<T> y) const;

  // Writes the gradient before the activation, and adds it to the norms' sums.
  void undo_activation(const Tile& tile, Frames<const T> y, Frames<const T> grad_y, Frames<T> grad_sum);
  void write_norm_gradients();
  void main_gradient(const Tile& tile, Frames<const T> grad_sum, Frames<T> grad_main, Index first = 0) const {
    norm_.input_gradient(tile, tile.of(main_), grad_sum, grad_main, first);
  }
  // Writes or adds the gradient of a tile of the source.
  void source_gradient(const Tile& tile, Frames<const T> grad_sum, Frames<T> grad_source, bool add,
                       Buffer<T>& scratch);
  void write_shortcut_gradients() const;

 private:
  NormLayer<T>& norm_;
  const Activations<const T> main_, source_;
  Shortcut<T>* const shortcut_;
};

template <class T>
std::optional<Shortcut<T>> shortcut_if(bool needed, BlockReader<T>& reader, ConvolutionShape shape) {
  return needed ? std::optional<Shortcut<T>>(std::in_place, reader, shape) : std::nullopt;
}

// Scratch memory for a whole batch.
template <class T>
Activations<T> batch_in(Buffer<T>& scratch, Activations<const T> like) {
  return {scratch.reserve(like.sequences * like.frames * like.joints * like.channels), like.sequences,
          like.frames, like.joints, like.channels};
}

}  // namespace fedgraph::cpu
