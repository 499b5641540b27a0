// The convolution along frames, for a few frames at a time. A tap is a segment of one product, so nothing is
// unfolded or padded.
#pragma once

#include <vector>

#include "frames.h"

namespace fedgraph::cpu {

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

struct ConvolutionShape {
  Index inputs, outputs, frames, taps = 1, stride = 1, dilation = 1;

  Index out_frames() const { return divide_up(frames, stride); }
  Index offset(Index tap) const { return (tap - taps / 2) * dilation; }
  // The output's frames that are centred on these of the input.
  Range centred_on(Range in) const { return {divide_up(in.first, stride), divide_up(in.last, stride)}; }
};

// Computes the output, or in the backward pass the input's gradient.
template <class E>
class Convolver {
 public:
  // The weight is [taps, C′, C].
  Convolver(ConvolutionShape shape, const Real<E>* weight, Pass pass);

  // The frames of `in` that these of `out` depend on.
  Range sources(Range frames) const;
  // out = start + the convolution of `in`, on these frames of `out`. The bias may be null.
  void write(Frames<const E> in, Range frames, const Real<E>* bias, Frames<E> out) const;
  // The same, but added to `out`. Only for float and double.
  void add(Frames<const E> in, Range frames, Frames<E> out) const;

 private:
  void gather(Frames<const E> in, Range frames, const Real<E>* bias, bool adding, Frames<E> out) const;

  std::vector<Taps> taps_;  // for each frame of `out`
  Panels<E> weights_;
};

template <class E>
class WeightGradient {
 public:
  explicit WeightGradient(ConvolutionShape shape);

  // The frames of x that these of the output depend on.
  Range sources(Range frames) const;
  void add(const Share& share, Frames<const E> x, Frames<const E> grad_y, Range frames);
  // The weight's gradient is [taps, C, C′].
  void total(Real<E>* grad_weight, Real<E>* grad_bias) const;

 private:
  struct Scratch {
    Panels<E> grads;
    Buffer<Real<E>> words;
  };

  const ConvolutionShape shape_;
  const std::vector<Taps> taps_;
  PartialSums<Real<E>> weight_sums_, bias_sums_;
  std::vector<Scratch> scratch_;  // for each thread
};

}  // namespace fedgraph::cpu
