#include "block_layers.h"

#include <numeric>
#include <stdexcept>

namespace fedgraph::cpu {
namespace {

void require_fit(bool fits) {
  if (!fits) throw std::invalid_argument("the block's layers do not fit the shape of its input");
}

// From torch's [C′, C, taps] to [taps, C′, C].
template <class T>
Convolver<T> convolver_for(ConvolutionShape shape, const T* weight, Pass pass) {
  if (shape.taps == 1) return {shape, weight, pass};
  const Index pairs = shape.outputs * shape.inputs;
  const Buffer<T> by_tap(shape.taps * pairs);
  for (Index tap = 0; tap < shape.taps; ++tap) {
    for (Index pair = 0; pair < pairs; ++pair)
      by_tap.data()[tap * pairs + pair] = weight[pair * shape.taps + tap];
  }
  return {shape, by_tap.data(), pass};
}

// Calls add(channel, Σ a, Σ a · b) for the columns of `first` and `second`, less an origin for each column.
template <class T, class Add>
FEDGRAPH_INLINE void sum_products(Matrix<T> first, const T* first_origin, Matrix<T> second,
                                  const T* second_origin, Add add) {
  for_each_vector<T>(first.columns, [&](Index c, auto count) {
    const Vector<T> a_origin = first_origin ? load(first_origin + c, count) : Vector<T>{};
    const Vector<T> b_origin = load(second_origin + c, count);
    // Two sets of sums hide the latency of an addition.
    Vector<T> sums[2] = {}, products[2] = {};
    const auto add_row = [&](Index row, int set) {
      prefetch(first.row(row + first.rows) + c), prefetch(second.row(row + first.rows) + c);
      const Vector<T> a = load(first.row(row) + c, count) - a_origin;
      sums[set] += a;
      products[set] += a * (load(second.row(row) + c, count) - b_origin);
    };
    for (Index row = 1; row < first.rows; row += 2) add_row(row - 1, 0), add_row(row, 1);
    if (first.rows % 2) add_row(first.rows - 1, 0);
    const Vector<T> sum = sums[0] + sums[1], product = products[0] + products[1];
    for (Index lane = 0; lane < count; ++lane) add(c + lane, sum[lane], product[lane]);
  });
}

template <class T>
FEDGRAPH_INLINE Vector<T> leaky(Vector<T> sign, Vector<T> value, T slope) {
  return sign > 0 ? value : value * slope;
}

}  // namespace

template <class T>
Parameter<T> BlockReader<T>::parameter(Index size) {
  require_fit(parameters_ < block.parameters.size() && block.parameters[parameters_].size == size);
  return block.parameters[parameters_++];
}

template <class T>
NormState<T> BlockReader<T>::norm(Index channels) {
  require_fit(norms_ < block.norms.size() && block.norms[norms_].channels == channels);
  return block.norms[norms_++];
}

template <class T>
Activations<T> BlockReader<T>::kept(Index frames, Index channels) {
  const Activations<const T> x = block.x;
  return {block.keep(x.sequences * frames * x.joints * channels), x.sequences, frames, x.joints, channels};
}

template <class T>
void BlockReader<T>::finish() const {
  require_fit(parameters_ == block.parameters.size() && norms_ == block.norms.size());
}

template <class T>
void for_each_tile(Activations<const T> like, const std::function<void(const Tile&, Buffer<T>*)>& visit) {
  share_out(like.sequences, like.frames, [&](Share share) {
    Buffer<T> scratch[2];
    share.for_each_run([&](Index sequence, Range run) {
      run.for_each_part(tile_frames(like.joints),
                        [&](Range frames) { visit({share, sequence, frames}, scratch); });
    });
  });
}

template <class T>
ConvolutionLayer<T>::ConvolutionLayer(BlockReader<T>& reader, ConvolutionShape shape)
    : shape(shape),
      weight_(reader.parameter(shape.outputs * shape.inputs * shape.taps)),
      bias_(reader.parameter(shape.outputs)),
      convolver_(convolver_for(shape, weight_.value, reader.pass)) {}

template <class T>
void ConvolutionLayer<T>::forward(const Tile& tile, Frames<const T> x, Frames<T> y) const {
  convolver_.write(x, tile.frames, bias_.value, y);
}

template <class T>
void ConvolutionLayer<T>::add_weight_gradient(const Tile& tile, Frames<const T> x, Frames<const T> grad_y) {
  gradient_.add(tile.share, x, grad_y, tile.frames);
}

template <class T>
void ConvolutionLayer<T>::input_gradient(const Tile& tile, Frames<const T> grad_y, Frames<T> grad_x,
                                         bool add) const {
  add ? convolver_.add(grad_y, tile.frames, grad_x) : convolver_.write(grad_y, tile.frames, nullptr, grad_x);
}

template <class T>
void ConvolutionLayer<T>::write_gradients() const {
  const Buffer<T> by_tap(weight_.size);
  gradient_.total(by_tap.data(), bias_.gradient);
  T* target = weight_.gradient;
  for (Index output = 0; output < shape.outputs; ++output) {
    for (Index input = 0; input < shape.inputs; ++input) {
      for (Index tap = 0; tap < shape.taps; ++tap)
        *target++ = by_tap.data()[(tap * shape.inputs + input) * shape.outputs + output];
    }
  }
}

template <class T>
NormLayer<T>::NormLayer(BlockReader<T>& reader, Index frames, Index channels)
    : block_(reader.block),
      channels_(channels),
      weight_(reader.parameter(channels)),
      bias_(reader.parameter(channels)),
      state_(reader.norm(channels)),
      mean_(block_.keep(2 * channels)),
      inverse_deviation_(mean_ + channels),
      scale_(channels),
      offset_(channels),
      tilt_(channels) {
  const Index B = block_.x.sequences;
  rows_ =
      (block_.counts ? std::accumulate(block_.counts, block_.counts + B, 0.0) : B) * frames * block_.x.joints;
  if (reader.pass == Pass::backward) derive_scales();
}

template <class T>
void NormLayer<T>::derive_scales() {
  for (Index c = 0; c < channels_; ++c) scale_[c] = weight_.value[c] * inverse_deviation_[c];
}

template <class T>
void NormLayer<T>::measure(const Tile& tile, Frames<const T> x) {
  if (!block_.training || tile.frames.size() == 0) return;
  double* const moments = sums_.start(tile.share);
  const Matrix<T> rows = x.rows(tile.frames);
  const double weight = count(tile);
  // Measured from the tile's first row, so that a large mean does not swamp a small variance.
  sum_products(rows, rows.data, rows, rows.data, [&](Index c, double sum, double squares) {
    const double origin = rows.data[c];
    moments[c] += weight * (sum + rows.rows * origin);
    moments[channels_ + c] += weight * (squares + origin * (2 * sum + rows.rows * origin));
  });
}

template <class T>
void NormLayer<T>::finish_measuring() {
  std::vector<double> moments(2 * channels_);
  sums_.total(moments.data());
  for (Index c = 0; c < channels_; ++c) {
    double mean = state_.running_mean[c], variance = state_.running_variance[c];
    if (block_.training) {
      mean = moments[c] / rows_;
      variance = std::max(moments[channels_ + c] / rows_ - mean * mean, 0.0);
      state_.running_mean[c] += state_.momentum * (mean - state_.running_mean[c]);
      state_.running_variance[c] +=
          state_.momentum * (variance * rows_ / (rows_ - 1) - state_.running_variance[c]);
    }
    mean_[c] = mean;
    inverse_deviation_[c] = 1 / std::sqrt(variance + state_.eps);
  }
  derive_scales();
}

template <class T>
void NormLayer<T>::apply(const Tile& tile, Frames<const T> x, Frames<T> y, Frames<const T> residual,
                         const NormLayer* residual_norm) const {
  const Matrix<T> in = x.rows(tile.frames), added = residual.data ? residual.rows(tile.frames) : Matrix<T>{};
  const Affine own = affine(), other = residual_norm ? residual_norm->affine() : Affine{};
  T* const out = y.frame(tile.frames.first);
  for_each_vector<T>(in.rows, channels_, [=, slope = T(state_.slope)](Index row, Index c, auto count) {
    prefetch(in.row(row) + c, kAhead), prefetch(out + row * y.stride + c, kAhead);
    Vector<T> sum = own(load(in.row(row) + c, count), c, count);
    if (added.data) {
      prefetch(added.row(row) + c, kAhead);
      const Vector<T> value = load(added.row(row) + c, count);
      sum += other.mean ? other(value, c, count) : value;
    }
    store(out + row * y.stride + c, leaky(sum, sum, slope), count);
  });
}

template <class T>
void NormLayer<T>::undo_activation(const Tile& tile, Frames<const T> y, Frames<const T> grad_y,
                                   Frames<T> grad_sum) const {
  const Matrix<T> signs = y.rows(tile.frames), grads = grad_y.rows(tile.frames);
  for_each_vector<T>(
      signs.rows, channels_,
      [=, out = grad_sum.frame(tile.frames.first), slope = T(state_.slope)](Index row, Index c, auto count) {
        const Vector<T> sign = load(signs.row(row) + c, count), grad = load(grads.row(row) + c, count);
        store(out + row * grad_sum.stride + c, leaky(sign, grad, slope), count);
      });
}

template <class T>
void NormLayer<T>::add_gradient(const Tile& tile, Frames<const T> x, Frames<const T> grad_sum) {
  double* const sums = sums_.start(tile.share);
  sum_products<T>(
      grad_sum.rows(tile.frames), nullptr, x.rows(tile.frames), mean_,
      [&](Index c, double sum, double product) { sums[c] += sum, sums[channels_ + c] += product; });
}

// ∂x = scale · g − count · (offset + tilt · (x − mean)). The last two come through the batch's statistics.
template <class T>
void NormLayer<T>::write_gradients() {
  std::vector<double> sums(2 * channels_);
  sums_.total(sums.data());
  for (Index c = 0; c < channels_; ++c) {
    const double inverse = inverse_deviation_[c], grad_weight = sums[channels_ + c] * inverse;
    bias_.gradient[c] = sums[c];
    weight_.gradient[c] = grad_weight;
    if (!block_.training) continue;
    offset_[c] = scale_[c] * sums[c] / rows_;
    tilt_[c] = scale_[c] * grad_weight * inverse / rows_;
  }
}

template <class T>
void NormLayer<T>::input_gradient(const Tile& tile, Frames<const T> x, Frames<const T> grad_sum,
                                  Frames<T> grad_x, Index first) const {
  const Matrix<T> in = x.rows(tile.frames), grads = grad_sum.rows(tile.frames);
  const T weight = count(tile), *const mean = mean_ + first, *const scale = scale_.data() + first;
  const T *const offset = offset_.data() + first, *const tilt = tilt_.data() + first;
  T* const out = grad_x.frame(tile.frames.first);
  for_each_vector<T>(in.rows, grad_x.channels, [=](Index row, Index c, auto count) {
    const T *const value = in.row(row) + first + c, *const grad = grads.row(row) + first + c;
    prefetch(value, kAhead), prefetch(grad, kAhead), prefetch(out + row * grad_x.stride + c, kAhead);
    const Vector<T> shared =
        load(offset + c, count) + load(tilt + c, count) * (load(value, count) - load(mean + c, count));
    store(out + row * grad_x.stride + c, load(scale + c, count) * load(grad, count) - weight * shared, count);
  });
}

template <class T>
Shortcut<T>::Shortcut(BlockReader<T>& reader, ConvolutionShape shape)
    : convolution(reader, shape),
      norm(reader, shape.out_frames(), shape.outputs),
      projected(reader.kept(shape.out_frames(), shape.outputs)) {}

template <class T>
void ResidualSum<T>::project(const Tile& tile) {
  if (!shortcut_) return;
  const Tile out = tile.on(shortcut_->convolution.shape.centred_on(tile.frames));
  shortcut_->convolution.forward(out, tile.of(source_), tile.of(shortcut_->projected));
  shortcut_->norm.measure(out, tile.of(shortcut_->projected));
}

template <class T>
void ResidualSum<T>::finish_measuring() {
  norm_.finish_measuring();
  if (shortcut_) shortcut_->norm.finish_measuring();
}

template <class T>
void ResidualSum<T>::apply(const Tile& tile, Frames<T> y) const {
  if (shortcut_) return norm_.apply(tile, tile.of(main_), y, tile.of(shortcut_->projected), &shortcut_->norm);
  norm_.apply(tile, tile.of(main_), y, source_.data ? tile.of(source_) : Frames<const T>{});
}

template <class T>
void ResidualSum<T>::undo_activation(const Tile& tile, Frames<const T> y, Frames<const T> grad_y,
                                     Frames<T> grad_sum) {
  norm_.undo_activation(tile, y, grad_y, grad_sum);
  norm_.add_gradient(tile, tile.of(main_), grad_sum);
  if (shortcut_) shortcut_->norm.add_gradient(tile, tile.of(shortcut_->projected), grad_sum);
}

template <class T>
void ResidualSum<T>::write_norm_gradients() {
  norm_.write_gradients();
  if (shortcut_) shortcut_->norm.write_gradients();
}

template <class T>
void ResidualSum<T>::source_gradient(const Tile& tile, Frames<const T> grad_sum, Frames<T> grad_source,
                                     bool add, Buffer<T>& scratch) {
  if (shortcut_) {
    const Tile out = tile.on(shortcut_->convolution.shape.centred_on(tile.frames));
    const Frames<T> grad = frames_in(scratch, out.frames, grad_sum.joints, grad_sum.channels);
    shortcut_->norm.input_gradient(out, tile.of(shortcut_->projected), grad_sum, grad);
    shortcut_->convolution.add_weight_gradient(out, tile.of(source_), grad);
    shortcut_->convolution.input_gradient(tile, grad, grad_source, add);
  } else if (source_.data) {
    (add ? add_rows<T> : copy_rows<T>)(grad_sum.rows(tile.frames), grad_source.frame(tile.frames.first),
                                       grad_source.stride);
  }
}

template <class T>
void ResidualSum<T>::write_shortcut_gradients() const {
  if (shortcut_) shortcut_->convolution.write_gradients();
}

#define INSTANTIATE(T)                \
  template class BlockReader<T>;      \
  template class ConvolutionLayer<T>; \
  template class NormLayer<T>;        \
  template class Shortcut<T>;         \
  template class ResidualSum<T>;      \
  template void for_each_tile(Activations<const T>, const std::function<void(const Tile&, Buffer<T>*)>&);
INSTANTIATE(float)
INSTANTIATE(double)

}  // namespace fedgraph::cpu
