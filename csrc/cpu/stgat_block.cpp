// STGAT's block:
//
//   first = λ(BN(attention(x)) + R₁(x)),  second = λ(BN(feed_forward(first)) + R₂(x)),
//   y = λ(BN(temporal(second)) + R₃(second))
#include "stgat_attention.h"

namespace fedgraph::cpu {
namespace {

template <class T>
class StgatBlock {
 public:
  StgatBlock(const Block<T>& block, const Wiring<T>& wiring, Pass pass)
      : block_(block), wiring_(wiring), reader_(block, pass) {
    reader_.finish();
  }

  void forward(Activations<T> y) {
    attention_.forward(attended_);
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>*) {
      first_.measure(tile);
      first_.project(tile);
      second_.project(tile);
    });
    first_.finish_measuring();
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>* scratch) {
      const Frames<T> first = room(scratch[0], tile);
      first_.apply(tile, first);
      feed_forward_.forward(tile, first, tile.of(fed_));
      second_.measure(tile);
    });
    second_.finish_measuring();
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>*) {
      second_.apply(tile, tile.of(hidden_));
      last_.project(tile);
    });
    for_each_tile<T>(y, [&](const Tile& tile, Buffer<T>*) {
      temporal_.forward(tile, tile.of(hidden_), tile.of(convolved_));
      last_.measure(tile);
    });
    last_.finish_measuring();
    for_each_tile<T>(y, [&](const Tile& tile, Buffer<T>*) { last_.apply(tile, tile.of(y)); });
  }

  void backward(Activations<const T> y, Activations<const T> grad_y, Activations<T> grad_x) {
    Buffer<T> memory;
    const Activations<T> grad_attended = batch_in<T>(memory, attended_);
    undo_layers(y, grad_y, grad_x, grad_attended);
    attention_.backward(grad_attended, grad_x);
  }

 private:
  void undo_layers(Activations<const T> y, Activations<const T> grad_y, Activations<T> grad_x,
                   Activations<T> grad_attended) {
    Buffer<T> memory[2];
    const Activations<T> grad_last = batch_in(memory[0], y), grad_convolved = batch_in(memory[1], y);
    for_each_tile<T>(y, [&](const Tile& tile, Buffer<T>*) {
      last_.undo_activation(tile, tile.of(y), tile.of(grad_y), tile.of(grad_last));
    });
    last_.write_norm_gradients();
    for_each_tile<T>(y, [&](const Tile& tile, Buffer<T>*) {
      last_.main_gradient(tile, tile.of(grad_last), tile.of(grad_convolved));
      temporal_.add_weight_gradient(tile, tile.of(hidden_), tile.of(grad_convolved));
    });
    // From here on, `grad_attended` holds the gradient of one sum after the other.
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>* scratch) {
      const Frames<T> grad = tile.of(grad_attended);
      temporal_.input_gradient(tile, tile.of(grad_convolved), grad);
      last_.source_gradient(tile, tile.of(grad_last), grad, true, scratch[0]);
      second_.undo_activation(tile, tile.of(hidden_), grad, grad);
    });
    second_.write_norm_gradients();
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>* scratch) {
      const Frames<T> grad = tile.of(grad_attended);
      second_.source_gradient(tile, grad, tile.of(grad_x), false, scratch[0]);
      const Frames<T> first = room(scratch[0], tile), grad_fed = room(scratch[1], tile);
      second_.main_gradient(tile, grad, grad_fed);
      first_.apply(tile, first);
      feed_forward_.add_weight_gradient(tile, first, grad_fed);
      feed_forward_.input_gradient(tile, grad_fed, grad);
      first_.undo_activation(tile, first, grad, grad);
    });
    first_.write_norm_gradients();
    for_each_tile<T>(block_.x, [&](const Tile& tile, Buffer<T>* scratch) {
      const Frames<T> grad = tile.of(grad_attended);
      first_.source_gradient(tile, grad, tile.of(grad_x), true, scratch[0]);
      first_.main_gradient(tile, grad, grad);
    });
    feed_forward_.write_gradients();
    temporal_.write_gradients();
    for (const ResidualSum<T>* sum : {&first_, &second_, &last_}) sum->write_shortcut_gradients();
  }

  Frames<T> room(Buffer<T>& scratch, const Tile& tile) const {
    return frames_in(scratch, tile.frames, block_.x.joints, width_);
  }

  const Block<T>& block_;
  const Wiring<T>& wiring_;
  BlockReader<T> reader_;
  const Index inputs_ = block_.x.channels, width_ = block_.width, frames_ = block_.x.frames;
  const Index out_frames_ = divide_up(frames_, block_.stride);
  const bool reshapes_ = inputs_ != width_ || block_.stride > 1;

  // The layers take their parameters in this order.
  AttentionLayer<T> attention_{reader_, wiring_};
  NormLayer<T> attention_norm_{reader_, frames_, width_};
  ConvolutionLayer<T> feed_forward_{reader_, {width_, width_, frames_}};
  NormLayer<T> feed_forward_norm_{reader_, frames_, width_};
  ConvolutionLayer<T> temporal_{reader_, {width_, width_, frames_, block_.taps, block_.stride}};
  NormLayer<T> temporal_norm_{reader_, out_frames_, width_};
  std::optional<Shortcut<T>> shortcuts_[3] = {
      shortcut_if(reshapes_, reader_, {inputs_, width_, frames_}),
      shortcut_if(reshapes_, reader_, {inputs_, width_, frames_}),
      shortcut_if(reshapes_, reader_, {width_, width_, frames_, 1, block_.stride})};

  const Activations<T> attended_ = reader_.kept(frames_, width_), fed_ = reader_.kept(frames_, width_),
                       hidden_ = reader_.kept(frames_, width_),
                       convolved_ = reader_.kept(out_frames_, width_);
  ResidualSum<T> first_{attention_norm_, attended_, block_.x, shortcuts_[0]};
  ResidualSum<T> second_{feed_forward_norm_, fed_, block_.x, shortcuts_[1]};
  ResidualSum<T> last_{temporal_norm_, convolved_, hidden_, shortcuts_[2]};
};

}  // namespace

template <class T>
void stgat_block_forward(const Block<T>& block, const Wiring<T>& wiring, Activations<T> y) {
  StgatBlock<T>(block, wiring, Pass::forward).forward(y);
}

template <class T>
void stgat_block_backward(const Block<T>& block, const Wiring<T>& wiring, Activations<const T> y,
                          Activations<const T> grad_y, Activations<T> grad_x) {
  StgatBlock<T>(block, wiring, Pass::backward).backward(y, grad_y, grad_x);
}

#define INSTANTIATE(T)                                                                        \
  template void stgat_block_forward(const Block<T>&, const Wiring<T>&, Activations<T>);       \
  template void stgat_block_backward(const Block<T>&, const Wiring<T>&, Activations<const T>, \
                                     Activations<const T>, Activations<T>);
INSTANTIATE(float)
INSTANTIATE(double)

}  // namespace fedgraph::cpu
