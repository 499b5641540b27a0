// The convolution along frames. A tap is a segment of one product, so nothing is unfolded or padded.
#include <vector>

#include "factors.h"
#include "kernels.h"
#include "threads.h"

namespace fedgraph::cpu {
namespace {

// Rows that are multiplied by one panel of weights before the next, and that are summed in one go for the
// weights' gradient.
constexpr Index kForwardRows = 400, kGradientRows = 128;

// The taps that reach one frame, and the frames that they read. Both advance in equal steps.
struct Taps {
  Index count = 0, first = 0, step = 0, first_source = 0, source_step = 0;

  void add(Index tap, Index source) {
    if (count == 0) first = tap, first_source = source;
    if (count == 1) step = tap - first, source_step = source - first_source;
    ++count;
  }

  Index last_source() const { return first_source + (count - 1) * source_step; }

  // Whether `frames` further on, the same taps read that many frames further on.
  bool continues_in(const Taps& later, Index frames) const {
    return later.count == count && later.first == first && later.first_source == first_source + frames;
  }
};

template <class E>
Index offset_of(const Convolution<E>& convolution, Index tap) {
  return (tap - convolution.taps / 2) * convolution.dilation;
}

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

template <class E>
Matrix<E> frames_of(Activations<const E> activations, Index sequence, Range frames) {
  const Index channels = activations.channels;
  return {activations.frame(sequence, frames.first), frames.size() * activations.joints, channels, channels};
}

// out[t] = bias + Σ in[source] · weights[tap], over taps[t].
template <class E>
void gather(Activations<const E> in, const std::vector<Taps>& taps, Right<E> weights, const Real<E>* bias,
            Activations<E> out) {
  const Index N = in.joints, depth = words<E>(in.channels);
  share_out(out.sequences, out.frames, [&](Share share) {
    Buffer<Real<E>> scratch;
    share.for_each_run([&](Index sequence, Range run) {
      run.for_each_part(divide_up(kForwardRows, N), [&](Range tile) {
        const Range sources = sources_of(taps, tile);
        prefetch_all(in.frame(sequence, sources.first), sources.size() * N * in.channels);
        prefetch_all(out.frame(sequence, tile.first), tile.size() * N * out.channels);
        const Left<E> rows = as_left<E>(frames_of(in, sequence, sources), scratch);
        for (Index column = 0; column < out.channels; column += weights.width) {
          for (Index frame = tile.first, frames; frame < tile.last; frame += frames) {
            const Taps& used = taps[frame];
            for (frames = 1; frame + frames < tile.last && used.continues_in(taps[frame + frames], frames);)
              ++frames;
            const Index skipped = used.count ? used.first_source - sources.first : 0;
            multiply(
                frames * N, {depth, used.count}, rows.skip(skipped * N).segments_every(used.source_step * N),
                weights.panel_at(column).skip(used.first * depth).segments_every(used.step * depth),
                out.frame(sequence, frame) + column, out.channels, Start<E>{bias ? bias + column : nullptr});
          }
        }
      });
    });
  });
}

template <class E>
std::vector<Taps> forward_taps(const Convolution<E>& convolution, Index out_frames) {
  std::vector<Taps> taps(out_frames);
  for (Index frame = 0; frame < out_frames; ++frame) {
    for (Index tap = 0; tap < convolution.taps; ++tap) {
      const Index source = frame * convolution.stride + offset_of(convolution, tap);
      if (source >= 0 && source < convolution.x.frames) taps[frame].add(tap, source);
    }
  }
  return taps;
}

template <class E>
std::vector<Taps> backward_taps(const Convolution<E>& convolution, Index out_frames) {
  std::vector<Taps> taps(convolution.x.frames);
  for (Index frame = 0; frame < convolution.x.frames; ++frame) {
    for (Index tap = 0; tap < convolution.taps; ++tap) {
      const Index centre = frame - offset_of(convolution, tap), source = centre / convolution.stride;
      if (centre >= 0 && centre % convolution.stride == 0 && source < out_frames)
        taps[frame].add(tap, source);
    }
  }
  return taps;
}

template <class E>
Matrix<Real<E>> weight_of(const Convolution<E>& convolution, Index tap, Index outputs) {
  const Index inputs = convolution.x.channels;
  return {convolution.weight + tap * outputs * inputs, outputs, inputs, inputs};
}

}  // namespace

template <class E>
void convolution_forward(const Convolution<E>& convolution, const Real<E>* bias, Activations<E> y) {
  const Index depth = words<E>(convolution.x.channels);
  Panels<E> weights(convolution.taps * depth, y.channels);
  for (Index tap = 0; tap < convolution.taps; ++tap) {
    weights.put_transposed(tap * depth, weight_of(convolution, tap, y.channels));
  }
  gather(convolution.x, forward_taps(convolution, y.frames), weights.right(), bias, y);
}

template <class E>
void convolution_input_gradient(const Convolution<E>& convolution, Activations<const E> grad_y,
                                Activations<E> grad_x) {
  const Index depth = words<E>(grad_y.channels);
  Panels<E> weights(convolution.taps * depth, grad_x.channels);
  for (Index tap = 0; tap < convolution.taps; ++tap) {
    weights.put(tap * depth, weight_of(convolution, tap, grad_y.channels));
  }
  gather(grad_y, backward_taps(convolution, grad_y.frames), weights.right(), nullptr, grad_x);
}

template <class E>
void convolution_weight_gradient(const Convolution<E>& convolution, Activations<const E> grad_y,
                                 Real<E>* grad_weight, Real<E>* grad_bias) {
  const Activations<const E> x = convolution.x;
  const Index N = x.joints, depth = words<E>(N), stride = convolution.stride, outputs = grad_y.channels;
  const Index tile_frames = std::max<Index>(kGradientRows / depth, 1);
  const std::vector<Taps> taps = forward_taps(convolution, grad_y.frames);
  PartialSums<Real<E>> weight_sums(convolution.taps * x.channels * outputs), bias_sums(outputs);

  share_out(grad_y.sequences, grad_y.frames, [&](Share share) {
    Real<E>* const weight_sum = weight_sums.start(share);
    Real<E>* const bias_sum = bias_sums.start(share);
    Buffer<Real<E>> scratch;
    Panels<E> grads(tile_frames * depth, outputs);
    share.for_each_run([&](Index sequence, Range run) {
      run.for_each_part(tile_frames, [&](Range tile) {
        const Range sources = sources_of(taps, tile);
        const Matrix<E> grad_rows = frames_of(grad_y, sequence, tile);
        prefetch_all(grad_rows.data, grad_rows.rows * outputs);
        prefetch_all(x.frame(sequence, sources.first), sources.size() * N * x.channels);
        for (Index i = 0; i < tile.size(); ++i) grads.put(i * depth, grad_rows.row_range(i * N, N));
        add_column_sums(grad_rows, bias_sum);
        const Left<E> columns = transposed_as_left<E>(frames_of(x, sequence, sources), N, scratch);
        for (Index tap = 0; tap < convolution.taps; ++tap) {
          const Index offset = offset_of(convolution, tap);
          Range reached = tile;
          while (reached.size() && reached.first * stride + offset < 0) ++reached.first;
          while (reached.size() && (reached.last - 1) * stride + offset >= x.frames) --reached.last;
          if (reached.size() == 0) continue;
          const Index skipped = reached.first * stride + offset - sources.first;
          multiply_add(x.channels, {depth, reached.size()},
                       columns.skip(0, skipped * depth).segments_every(0, stride * depth),
                       grads.right().skip((reached.first - tile.first) * depth).segments_every(depth),
                       weight_sum + tap * x.channels * outputs, outputs);
        }
      });
    });
  });
  weight_sums.total(grad_weight);
  bias_sums.total(grad_bias);
}

#define INSTANTIATE(E)                                                                                   \
  template void convolution_forward(const Convolution<E>&, const Real<E>*, Activations<E>);              \
  template void convolution_input_gradient(const Convolution<E>&, Activations<const E>, Activations<E>); \
  template void convolution_weight_gradient(const Convolution<E>&, Activations<const E>, Real<E>*, Real<E>*);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
