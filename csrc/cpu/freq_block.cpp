// FreqMixFormer's block after its attention:
//
//   hidden = [BN(attended) + R(x)]₊,  y = [BN(five branches of hidden, side by side) + R′(x)]₊
//
// `hidden` exists only one tile at a time, and the backward pass computes it again.
#include <stdexcept>

#include "freq_branches.h"

namespace fedgraph::cpu {
namespace {

// The order of the branches' channels. The first three read `local`, and the last two `framewise`.
enum Branch { kNear, kFar, kPeak, kAttention, kGate, kBranches };

template <class T>
class FreqMixBlock {
 public:
  FreqMixBlock(const Block<T>& block, Activations<const T> attended, bool residual, Pass pass)
      : block_(block), attended_(attended), residual_(residual), reader_(block, pass) {
    reader_.finish();
    if (width_ % (2 * kBranches)) throw std::invalid_argument("the block's width is not a multiple of ten");
  }

  void forward(Activations<T> y) {
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>*) {
      inner_.measure(tile);
      inner_.project(tile);
      outer_.project(tile);
    });
    inner_.finish_measuring();
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>* scratch) {
      const Frames<T> hidden = room(scratch[0], tile, width_);
      inner_.apply(tile, hidden);
      local_.forward(tile, hidden, tile.of(locals_));
      local_norm_.measure(tile, tile.of(locals_));
      framewise_.forward(tile.on(framewise_.shape.centred_on(tile.frames)), hidden, tile.of(framewises_));
    });
    local_norm_.finish_measuring();
    for_each_sequence([&](const Tile& sequence, Scratch& scratch) { mix_frames(sequence, scratch); });
    attention_norm_.finish_measuring();
    for_each_tile<T>(y, [&](const Tile& tile, Buffer<T>*) {
      attention_norm_.apply(tile, tile.of(attended_frames_), branch(tile.of(branches_), kAttention));
      outer_.measure(tile);
    });
    outer_.finish_measuring();
    for_each_tile<T>(y, [&](const Tile& tile, Buffer<T>*) { outer_.apply(tile, tile.of(y)); });
  }

  void backward(Activations<const T> y, Activations<const T> grad_y, Activations<T> grad_x,
                Activations<T> grad_attended) {
    Buffer<T> memory[3];
    const Activations<T> grad_outer = batch_in(memory[0], y), grad_locals = batch_in<T>(memory[1], locals_),
                         grad_framewises = batch_in<T>(memory[2], framewises_);
    for_each_tile<T>(y, [&](const Tile& tile, Buffer<T>*) {
      outer_.undo_activation(tile, tile.of(y), tile.of(grad_y), tile.of(grad_outer));
    });
    outer_.write_norm_gradients();
    for_each_tile<T>(y, [&](const Tile& tile, Buffer<T>* scratch) {
      const Frames<T> grad = room(scratch[0], tile, branch_width_);
      outer_.main_gradient(tile, tile.of(grad_outer), grad, kAttention * branch_width_);
      attention_norm_.add_gradient(tile, tile.of(attended_frames_), grad);
    });
    attention_norm_.write_gradients();
    for_each_sequence([&](const Tile& sequence, Scratch& scratch) {
      unmix_frames(sequence, sequence.of(grad_outer), sequence.of(grad_locals), sequence.of(grad_framewises),
                   scratch);
    });
    local_norm_.write_gradients();
    // `grad_attended` first holds the gradient of the inner sum.
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>* scratch) {
      const Frames<T> hidden = room(scratch[0], tile, width_), grad = tile.of(grad_attended);
      const Frames<T> grad_local = room(scratch[1], tile, locals_.channels);
      local_norm_.input_gradient(tile, tile.of(locals_), tile.of(grad_locals), grad_local);
      local_.input_gradient(tile, grad_local, grad);
      framewise_.input_gradient(tile, tile.of(grad_framewises), grad, true);
      inner_.apply(tile, hidden);
      inner_.undo_activation(tile, hidden, grad, grad);
      local_.add_weight_gradient(tile, hidden, grad_local);
      framewise_.add_weight_gradient(tile.on(framewise_.shape.centred_on(tile.frames)), hidden,
                                     tile.of(grad_framewises));
    });
    inner_.write_norm_gradients();
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>* scratch) {
      const Frames<T> grad = tile.of(grad_attended);
      inner_.source_gradient(tile, grad, tile.of(grad_x), false, scratch[0]);
      inner_.main_gradient(tile, grad, grad);
      outer_.source_gradient(tile, tile.of(grad_outer), tile.of(grad_x), true, scratch[0]);
    });
    for (const ConvolutionLayer<T>* layer : {&local_, &near_, &far_, &framewise_}) layer->write_gradients();
    attention_.write_gradients();
    gate_.write_gradients();
    inner_.write_shortcut_gradients();
    outer_.write_shortcut_gradients();
  }

 private:
  struct Scratch {
    Buffer<T> local, grad_branches, grad_attended;
    typename FrameAttention<T>::Scratch attention;
  };

  // Fills `branches_` but for the attention's channels, whose norm must be measured first.
  void mix_frames(const Tile& sequence, Scratch& scratch) {
    const Frames<T> local = room(scratch.local, sequence, locals_.channels), out = sequence.of(branches_);
    const Frames<T> framewise = sequence.of(framewises_), attended = sequence.of(attended_frames_);
    in_tiles(sequence, frames_, [&](const Tile& tile) { local_norm_.apply(tile, tile.of(locals_), local); });
    in_tiles(sequence, out_frames_, [&](const Tile& tile) {
      near_.forward(tile, branch(local, kNear), branch(out, kNear));
      far_.forward(tile, branch(local, kFar), branch(out, kFar));
    });
    peak_.forward(branch(local, kPeak), branch(out, kPeak));
    gate_.forward(branch(framewise, 1), branch(out, kGate));
    attention_.forward(branch(framewise, 0), attended.data, scratch.attention);
    in_tiles(sequence, out_frames_, [&](const Tile& tile) { attention_norm_.measure(tile, attended); });
  }

  // Leaves in `grad_local` the gradient before the activation of `local_norm_`.
  void unmix_frames(const Tile& sequence, Frames<const T> grad_outer, Frames<T> grad_local,
                    Frames<T> grad_framewise, Scratch& scratch) {
    const Tile out = sequence.on({0, out_frames_});
    const Frames<T> local = room(scratch.local, sequence, locals_.channels),
                    framewise = sequence.of(framewises_);
    const Frames<T> grad = room(scratch.grad_branches, out, width_);
    const Frames<T> grad_attended = room(scratch.grad_attended, out, branch_width_);
    in_tiles(sequence, frames_, [&](const Tile& tile) { local_norm_.apply(tile, tile.of(locals_), local); });
    in_tiles(sequence, out_frames_, [&](const Tile& tile) {
      outer_.main_gradient(tile, grad_outer, grad);
      attention_norm_.input_gradient(tile, tile.of(attended_frames_), branch(grad, kAttention),
                                     grad_attended);
      near_.add_weight_gradient(tile, branch(local, kNear), branch(grad, kNear));
      far_.add_weight_gradient(tile, branch(local, kFar), branch(grad, kFar));
    });
    peak_.backward(branch(local, kPeak), branch(grad, kPeak), branch(grad_local, kPeak));
    in_tiles(sequence, frames_, [&](const Tile& tile) {
      near_.input_gradient(tile, branch(grad, kNear), branch(grad_local, kNear));
      far_.input_gradient(tile, branch(grad, kFar), branch(grad_local, kFar));
      local_norm_.undo_activation(tile, local, grad_local, grad_local);
      local_norm_.add_gradient(tile, tile.of(locals_), grad_local);
    });
    gate_.backward(sequence.share, branch(framewise, 1), branch(grad, kGate), branch(grad_framewise, 1));
    attention_.backward(sequence.share, branch(framewise, 0), grad_attended.data, branch(grad_framewise, 0),
                        scratch.attention);
  }

  template <class Visit>
  void for_each_sequence(Visit visit) {
    share_out(1, block_.x.sequences, [&](Share share) {
      Scratch scratch;
      for (Index index = share.flat.first; index < share.flat.last; ++index)
        visit(Tile{share, index, {0, frames_}}, scratch);
    });
  }

  template <class Visit>
  void in_tiles(const Tile& sequence, Index frames, Visit visit) const {
    Range{0, frames}.for_each_part(tile_frames(block_.x.joints),
                                   [&](Range part) { visit(sequence.on(part)); });
  }

  Frames<T> branch(Frames<T> all, Index index) const {
    return all.columns(index * branch_width_, branch_width_);
  }

  Frames<T> room(Buffer<T>& scratch, const Tile& tile, Index channels) const {
    return frames_in(scratch, tile.frames, block_.x.joints, channels);
  }

  const Block<T>& block_;
  const Activations<const T> attended_;
  const bool residual_;
  BlockReader<T> reader_;
  const Index inputs_ = block_.x.channels, width_ = block_.width, branch_width_ = width_ / kBranches;
  const Index frames_ = block_.x.frames, stride_ = block_.stride, out_frames_ = divide_up(frames_, stride_);

  // The layers take their parameters in this order.
  NormLayer<T> inner_norm_{reader_, frames_, width_};
  ConvolutionLayer<T> local_{reader_, {width_, 3 * branch_width_, frames_}};
  NormLayer<T> local_norm_{reader_, frames_, 3 * branch_width_};
  ConvolutionLayer<T> near_{reader_, {branch_width_, branch_width_, frames_, block_.taps, stride_, 1}};
  ConvolutionLayer<T> far_{reader_, {branch_width_, branch_width_, frames_, block_.taps, stride_, 2}};
  const FramePeak<T> peak_{frames_, stride_};
  ConvolutionLayer<T> framewise_{reader_, {width_, 2 * branch_width_, frames_, 1, stride_}};
  FrameAttention<T> attention_{reader_, out_frames_};
  NormLayer<T> attention_norm_{reader_, out_frames_, branch_width_};
  FrameGate<T> gate_{reader_, out_frames_};
  NormLayer<T> outer_norm_{reader_, out_frames_, width_};
  std::optional<Shortcut<T>> inner_shortcut_ =
      shortcut_if(inputs_ != width_, reader_, {inputs_, width_, frames_});
  std::optional<Shortcut<T>> outer_shortcut_ = shortcut_if(residual_ && (inputs_ != width_ || stride_ > 1),
                                                           reader_, {inputs_, width_, frames_, 1, stride_});

  const Activations<T> locals_ = reader_.kept(frames_, 3 * branch_width_);
  const Activations<T> framewises_ = reader_.kept(out_frames_, 2 * branch_width_);
  const Activations<T> attended_frames_ = reader_.kept(out_frames_, branch_width_);
  const Activations<T> branches_ = reader_.kept(out_frames_, width_);
  ResidualSum<T> inner_{inner_norm_, attended_, block_.x, inner_shortcut_};
  ResidualSum<T> outer_{outer_norm_, branches_, residual_ ? block_.x : Activations<const T>{},
                        outer_shortcut_};
};

}  // namespace

template <class T>
void freqmix_block_forward(const Block<T>& block, Activations<const T> attended, bool residual,
                           Activations<T> y) {
  FreqMixBlock<T>(block, attended, residual, Pass::forward).forward(y);
}

template <class T>
void freqmix_block_backward(const Block<T>& block, Activations<const T> attended, bool residual,
                            Activations<const T> y, Activations<const T> grad_y, Activations<T> grad_x,
                            Activations<T> grad_attended) {
  FreqMixBlock<T>(block, attended, residual, Pass::backward).backward(y, grad_y, grad_x, grad_attended);
}

#define INSTANTIATE(T)                                                                                    \
  template void freqmix_block_forward(const Block<T>&, Activations<const T>, bool, Activations<T>);       \
  template void freqmix_block_backward(const Block<T>&, Activations<const T>, bool, Activations<const T>, \
                                       Activations<const T>, Activations<T>, Activations<T>);
INSTANTIATE(float)
INSTANTIATE(double)

}  // namespace fedgraph::cpu
