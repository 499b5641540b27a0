// The blocks' kernels against plain loops, without torch: for sanitizers, and for emulated processors.
#include <deque>
#include <memory>

#include "block_reference.h"
#include "cpu_threads.h"

namespace {

using namespace fedgraph::cpu;

struct Sizes {
  Index B, T, N, inputs, width, stride, taps;

  template <class E>
  Activations<E> of(E* data, Index channels, bool strided = false) const {
    return {data, B, strided ? (T + stride - 1) / stride : T, N, channels};
  }
};

using Plain = std::function<Nodes(PlainLayers&, const std::vector<Nodes>& activations)>;
using Forward = std::function<void(const Block<float>&, Activations<float> y)>;
using Backward = std::function<void(const Block<float>&, Activations<const float> y,
                                    Activations<const float> grad_y, std::vector<Floats>& grads)>;

// The inputs are the `activations`, then the parameters that `plain` takes.
void check_block(const char* name, Sizes n, const std::vector<Floats>& activations, Plain plain,
                 Forward forward, Backward backward) {
  Floats counts(n.B, 1);
  counts[0] = 3;
  const Doubles wide_counts(counts.begin(), counts.end());
  const size_t split = activations.size();
  const auto run = [&](PlainLayers& layers, const auto& inputs) {
    std::vector<Nodes> nodes;
    for (size_t at = 0; at < split; ++at)
      nodes.push_back(
          {n.B, n.T, n.N, at ? n.width : n.inputs, Doubles(inputs[at].begin(), inputs[at].end())});
    return plain(layers, nodes).values;
  };
  PlainLayers drawn({}, wide_counts);
  run(drawn, activations);
  std::vector<Floats> inputs = activations;
  for (const Doubles& parameter : drawn.parameters) inputs.emplace_back(parameter.begin(), parameter.end());

  const auto expected = [&](const std::vector<Doubles>& wide) {
    PlainLayers layers({wide.begin() + split, wide.end()}, wide_counts);
    return run(layers, wide);
  };
  check(name, inputs, expected, [&](Floats& y, const Floats& grad_y, std::vector<Floats>& grads) {
    std::deque<Floats> running, kept;
    size_t next = 0;
    const auto keep = [&](Index size) {
      return (next++ < kept.size() ? kept[next - 1] : kept.emplace_back(unwritten(size))).data();
    };
    Block<float> block{n.of<const float>(inputs[0].data(), n.inputs),
                       counts.data(),
                       {},
                       {},
                       true,
                       n.width,
                       n.stride,
                       n.taps,
                       keep};
    for (size_t at = split; at < inputs.size(); ++at)
      block.parameters.push_back({inputs[at].data(), grads[at].data(), Index(inputs[at].size())});
    for (const auto& [channels, slope] : drawn.norms)
      block.norms.push_back({running.emplace_back(channels).data(), running.emplace_back(channels).data(),
                             channels, 0.1, 1e-5, slope});
    forward(block, n.of(y.data(), n.width, true));
    next = 0;
    backward(block, n.of(y.data(), n.width, true), n.of(grad_y.data(), n.width, true), grads);
  });
}

void test_stgat(Sizes n, Index heads, Index slots) {
  const Window window{heads, slots, n.N};
  const auto mask = std::make_unique<bool[]>(heads * n.N * n.N);
  for (Index at = 0; at < heads * n.N * n.N; ++at) mask[at] = at % 3 != 1;
  std::vector<Index> gate_slots(window.sources());
  for (Index source = 0; source < window.sources(); ++source) gate_slots[source] = source % slots;
  Doubles shares(n.N);
  for (Index joint = 0; joint < n.N; ++joint) shares[joint] = 2.0 * (joint + 1) / (n.N * (n.N + 1));
  const Floats narrow_shares(shares.begin(), shares.end());
  const Wiring<float> wiring{window, mask.get(), narrow_shares.data(), gate_slots.data()};
  check_block(
      "STGAT block", n, {draw(n.B * n.T * n.N * n.inputs)},
      [&](PlainLayers& layers, const std::vector<Nodes>& in) {
        return layers.stgat(in[0], {window, mask.get(), shares.data(), gate_slots.data()}, n.width, n.stride,
                            n.taps);
      },
      [&](const Block<float>& block, auto y) { stgat_block_forward(block, wiring, y); },
      [&](const Block<float>& block, auto y, auto grad_y, auto& grads) {
        stgat_block_backward(block, wiring, y, grad_y, n.of(grads[0].data(), n.inputs));
      });
}

void test_freqmix(Sizes n, bool residual) {
  const std::vector<Floats> activations{draw(n.B * n.T * n.N * n.inputs), draw(n.B * n.T * n.N * n.width)};
  const Activations<const float> attended = n.of(activations[1].data(), n.width);
  check_block(
      "FreqMixFormer block", n, activations,
      [&](PlainLayers& layers, const std::vector<Nodes>& in) {
        return layers.freqmix(in[0], in[1], n.stride, n.taps, residual);
      },
      [&](const Block<float>& block, auto y) { freqmix_block_forward(block, attended, residual, y); },
      [&](const Block<float>& block, auto y, auto grad_y, auto& grads) {
        freqmix_block_backward(block, attended, residual, y, grad_y, n.of(grads[0].data(), n.inputs),
                               n.of(grads[1].data(), n.width));
      });
}

}  // namespace

int main() {
  test_stgat({2, 1, 3, 4, 4, 1, 1}, 2, 1);
  test_stgat({2, 5, 4, 18, 18, 1, 7}, 3, 3);
  test_stgat({2, 7, 25, 3, 9, 2, 3}, 2, 5);
  test_freqmix({2, 1, 3, 10, 10, 1, 5}, true);
  test_freqmix({4, 5, 3, 20, 20, 1, 5}, false);
  test_freqmix({2, 7, 25, 3, 10, 2, 5}, true);
  test_freqmix({1, 3, 2, 90, 90, 3, 5}, true);
  std::printf("%d failures\n", failures);
  return failures != 0;
}
