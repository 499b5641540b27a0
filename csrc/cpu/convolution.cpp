#include "convolution.h"

namespace fedgraph::cpu {
namespace {

// Rows that are multiplied by one panel of weights before the next, and that are summed in one go for the
// weights' gradient.
constexpr Index kForwardRows = 400, kGradientRows = 160;

// The frames from the first to the last that some frame of `tile` reads.
Range sources_of(const std::vector<Taps>& taps, Range tile) {
  Range sources{INT64_MAX, 0};
  for (Index frame = tile.first; frame < tile.last; ++frame) {
    if (const Taps& used = taps[frame]; used.count) {
      sources.first = std::min({sources.first, used.first_source, used.last_source()});
      sources.last = std::max({sources.last, used.first_source + 1, used.last_source() + 1});
    }
  }
  return sources.last ? sources : Range{0, 0};
}

std::vector<Taps> forward_taps(ConvolutionShape shape) {
  std::vector<Taps> taps(shape.out_frames());
  for (Index frame = 0; frame < shape.out_frames(); ++frame) {
    for (Index tap = 0; tap < shape.taps; ++tap) {
      const Index source = frame * shape.stride + shape.offset(tap);
      if (source >= 0 && source < shape.frames) taps[frame].add(tap, source);
    }
  }
  return taps;
}

std::vector<Taps> backward_taps(ConvolutionShape shape) {
  std::vector<Taps> taps(shape.frames);
  for (Index frame = 0; frame < shape.frames; ++frame) {
    for (Index tap = 0; tap < shape.taps; ++tap) {
      const Index centre = frame - shape.offset(tap), source = centre / shape.stride;
      if (centre >= 0 && centre % shape.stride == 0 && source < shape.out_frames())
        taps[frame].add(tap, source);
    }
  }
  return taps;
}

template <class E>
ConvolutionShape shape_of(const Convolution<E>& convolution, Index outputs) {
  const Activations<const E> x = convolution.x;
  return {x.channels, outputs, x.frames, convolution.taps, convolution.stride, convolution.dilation};
}

template <class E>
void convolve_all(const Convolver<E>& convolver, Activations<const E> in, const Real<E>* bias,
                  Activations<E> out) {
  share_out(out.sequences, out.frames, [&](Share share) {
    share.for_each_run([&](Index sequence, Range run) {
      run.for_each_part(divide_up(kForwardRows, in.joints), [&](Range tile) {
        frames_of(in, sequence).prefetch(convolver.sources(tile));
        frames_of(out, sequence).prefetch(tile);
        convolver.write(frames_of(in, sequence), tile, bias, frames_of(out, sequence));
      });
    });
  });
}

}  // namespace

template <class E>
Convolver<E>::Convolver(ConvolutionShape shape, const Real<E>* weight, Pass pass)
    : taps_(pass == Pass::forward ? forward_taps(shape) : backward_taps(shape)) {
  const Index depth = words<E>(pass == Pass::forward ? shape.inputs : shape.outputs);
  weights_.resize(shape.taps * depth, pass == Pass::forward ? shape.outputs : shape.inputs);
  for (Index tap = 0; tap < shape.taps; ++tap) {
    const Matrix<Real<E>> matrix{weight + tap * shape.outputs * shape.inputs, shape.outputs, shape.inputs,
                                 shape.inputs};
    pass == Pass::forward ? weights_.put_transposed(tap * depth, matrix) : weights_.put(tap * depth, matrix);
  }
}

template <class E>
Range Convolver<E>::sources(Range frames) const {
  return sources_of(taps_, frames);
}

template <class E>
void Convolver<E>::write(Frames<const E> in, Range frames, const Real<E>* bias, Frames<E> out) const {
  gather(in, frames, bias, false, out);
}

template <class E>
void Convolver<E>::add(Frames<const E> in, Range frames, Frames<E> out) const {
  gather(in, frames, nullptr, true, out);
}

// out[t] = start + Σ in[source] · weights[tap], over the taps of t.
template <class E>
void Convolver<E>::gather(Frames<const E> in, Range tile, const Real<E>* bias, bool adding,
                          Frames<E> out) const {
  const Index N = in.joints, depth = words<E>(in.channels);
  const Right<E> weights = weights_.right();
  Range read = sources(tile);
  if (read.size() == 0) read = {in.first, in.first};
  Buffer<Real<E>> scratch;
  const Left<E> rows = as_left<E>(in.rows(read), scratch);
  for (Index column = 0; column < out.channels; column += weights.width) {
    for (Index frame = tile.first, frames; frame < tile.last; frame += frames) {
      const Taps& used = taps_[frame];
      for (frames = 1; frame + frames < tile.last && used.continues_in(taps_[frame + frames], frames);)
        ++frames;
      if (adding && used.count == 0) continue;
      E* const target = out.frame(frame) + column;
      Start<E> start{bias ? bias + column : nullptr};
      if constexpr (std::is_same_v<E, Real<E>>) {
        if (adding) start = {target, out.stride};
      }
      const Index skipped = used.count ? used.first_source - read.first : 0;
      multiply(frames * N, {depth, used.count}, rows.skip(skipped * N).segments_every(used.source_step * N),
               weights.panel_at(column).skip(used.first * depth).segments_every(used.step * depth), target,
               out.stride, start);
    }
  }
}

template <class E>
WeightGradient<E>::WeightGradient(ConvolutionShape shape)
    : shape_(shape),
      taps_(forward_taps(shape)),
      weight_sums_(shape.taps * shape.inputs * shape.outputs),
      bias_sums_(shape.outputs),
      scratch_(thread_count()) {}

template <class E>
Range WeightGradient<E>::sources(Range frames) const {
  return sources_of(taps_, frames);
}

template <class E>
void WeightGradient<E>::add(const Share& share, Frames<const E> x, Frames<const E> grad_y, Range frames) {
  const Index N = x.joints, depth = words<E>(N), stride = shape_.stride, outputs = shape_.outputs;
  const Index tile_frames = std::max<Index>(kGradientRows / depth, 1);
  Real<E>* const weight_sum = weight_sums_.start(share);
  Scratch& scratch = scratch_[share.thread];
  scratch.grads.resize(tile_frames * depth, outputs);
  frames.for_each_part(tile_frames, [&](Range tile) {
    const Range read = sources(tile);
    const Matrix<E> grad_rows = grad_y.rows(tile);
    for (Index i = 0; i < tile.size(); ++i) scratch.grads.put(i * depth, grad_rows.row_range(i * N, N));
    add_column_sums(grad_rows, bias_sums_.start(share));
    const Left<E> columns = transposed_as_left<E>(x.rows(read), N, scratch.words);
    for (Index tap = 0; tap < shape_.taps; ++tap) {
      const Index offset = shape_.offset(tap);
      Range reached = tile;
      while (reached.size() && reached.first * stride + offset < 0) ++reached.first;
      while (reached.size() && (reached.last - 1) * stride + offset >= shape_.frames) --reached.last;
      if (reached.size() == 0) continue;
      const Index skipped = reached.first * stride + offset - read.first;
      multiply_add(x.channels, {depth, reached.size()},
                   columns.skip(0, skipped * depth).segments_every(0, stride * depth),
                   scratch.grads.right().skip((reached.first - tile.first) * depth).segments_every(depth),
                   weight_sum + tap * x.channels * outputs, outputs);
    }
  });
}

template <class E>
void WeightGradient<E>::total(Real<E>* grad_weight, Real<E>* grad_bias) const {
  weight_sums_.total(grad_weight);
  bias_sums_.total(grad_bias);
}

template <class E>
void convolution_forward(const Convolution<E>& convolution, const Real<E>* bias, Activations<E> y) {
  const Convolver<E> convolver(shape_of(convolution, y.channels), convolution.weight, Pass::forward);
  convolve_all(convolver, convolution.x, bias, y);
}

template <class E>
void convolution_input_gradient(const Convolution<E>& convolution, Activations<const E> grad_y,
                                Activations<E> grad_x) {
  const Convolver<E> convolver(shape_of(convolution, grad_y.channels), convolution.weight, Pass::backward);
  convolve_all(convolver, grad_y, nullptr, grad_x);
}

template <class E>
void convolution_weight_gradient(const Convolution<E>& convolution, Activations<const E> grad_y,
                                 Real<E>* grad_weight, Real<E>* grad_bias) {
  WeightGradient<E> gradient(shape_of(convolution, grad_y.channels));
  share_out(grad_y.sequences, grad_y.frames, [&](Share share) {
    share.for_each_run([&](Index sequence, Range run) {
      const Frames<const E> x = frames_of(convolution.x, sequence), grad = frames_of(grad_y, sequence);
      run.for_each_part(std::max<Index>(kGradientRows / words<E>(x.joints), 1), [&](Range tile) {
        grad.prefetch(tile);
        x.prefetch(gradient.sources(tile));
        gradient.add(share, x, grad, tile);
      });
    });
  });
  gradient.total(grad_weight, grad_bias);
}

#define INSTANTIATE(E)                                                                                   \
  template class Convolver<E>;                                                                           \
  template class WeightGradient<E>;                                                                      \
  template void convolution_forward(const Convolution<E>&, const Real<E>*, Activations<E>);              \
  template void convolution_input_gradient(const Convolution<E>&, Activations<const E>, Activations<E>); \
  template void convolution_weight_gradient(const Convolution<E>&, Activations<const E>, Real<E>*, Real<E>*);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
