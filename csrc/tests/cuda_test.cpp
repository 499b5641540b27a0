// The CUDA kernels on the simulator, under AddressSanitizer. Each runs in both schedules, which must write
// every output and agree to the last bit. The two products are also compared with plain loops. tests/gpu
// compares the values of all kernels with PyTorch's.
//
//   cuda_test [CASE]       every case, or one
//   cuda_test --barriers   ignore each barrier in turn, and require a wrong answer
#include <cmath>
#include <cstdio>
#include <map>
#include <random>

#include "../cuda/launch.cuh"

namespace {

using namespace fedgraph::gpu;
using Array = std::vector<double>;
using Arrays = std::map<std::string, Array>;

struct Case {
  const char* name;
  int clips, frames, joints, heads, window, width, channels;  // `channels` is the batch norm's
  Element element = Element::float32;

  int sources() const { return window * joints; }
  int nodes() const { return clips * frames * joints; }
};

const Case kCases[] = {
    {"one-frame", 2, 1, 18, 2, 3, 8, 8},
    {"71-joints", 1, 3, 71, 2, 3, 8, 5},
    {"130-joints", 1, 1, 130, 1, 3, 8, 33},
    {"many-channels", 1, 3, 5, 1, 3, 200, 72},
    {"window-1", 1, 5, 6, 2, 1, 8, 4},
    {"window-5", 1, 6, 9, 3, 5, 8, 1},
    {"one-joint", 2, 3, 1, 1, 3, 8, 7},
    {"tf32", 1, 3, 25, 4, 3, 8, 16, Element::tf32},
    {"bfloat16", 2, 9, 25, 8, 3, 16, 24, Element::bfloat16},
    {"float16", 1, 3, 20, 2, 3, 72, 36, Element::float16},
};

// Every pipeline reuses its stages here, and every kernel has several warps at work.
const Case kBarrierCase = {"barriers", 1, 9, 34, 3, 3, 16, 36};

template <class T>
std::vector<T> random(int size) {
  std::mt19937 generator(size);
  std::vector<T> values(size);
  for (T& value : values) store(value, generator() / 2147483648.0f - 1);
  return values;
}

// An output starts as NaNs, so that an element which no thread writes is noticed.
template <class T>
std::vector<T> unwritten(int size) {
  std::vector<T> values(size);
  for (T& value : values) store(value, NAN);
  return values;
}

// The sum of `parts` equal runs.
template <class T>
Array widened(const std::vector<T>& values, int parts = 1) {
  Array sums(values.size() / parts);
  for (size_t i = 0; i < values.size(); ++i) sums[i % sums.size()] += widen(values[i]);
  return sums;
}

// `joined` gives all heads one graph, as operator M does. Otherwise each has its own, as the scores do.
template <class T>
void run_products(const Case& n, bool joined, Arrays& found, Arrays& expected) {
  constexpr int parts = 2;
  const int groups = joined ? 1 : n.heads, targets = joined ? n.joints * n.heads : n.joints;
  const int stride = groups * n.width, pitch = round_up(n.sources(), kGraphAlignment);
  auto in = random<T>(n.nodes() * stride), other = random<T>(n.clips * n.frames * targets * stride);
  auto graph = random<T>(n.clips * groups * targets * pitch), out = unwritten<T>(other.size());
  for (size_t i = 0; i < graph.size(); ++i) {
    if (static_cast<int>(i % pitch) >= n.sources()) store(graph[i], 0.0f);
  }
  auto sums = unwritten<float>(parts * n.clips * groups * targets * n.sources());
  const Queue queue{n.element, nullptr};
  const Windows p{n.clips, n.frames, n.window, groups, n.width};
  const Rows rows{in.data(), n.joints, stride};
  aggregate(queue, p, graph.data(), rows, 0.5f, other.data(), other.data(), {out.data(), targets, stride});
  correlate(queue, p, rows, {other.data(), targets, stride}, parts, sums.data());

  Array right_out(out.size()), right_sums(sums.size() / parts);
  for (int i = 0; i < static_cast<int>(out.size()); ++i) {
    const int channel = i % stride, target = i / stride % targets, frame = i / stride / targets % n.frames;
    const int clip = i / stride / targets / n.frames;
    const int row = (clip * groups + channel / n.width) * targets + target;
    right_out[i] = 2 * widen(other[i]);
    for (int source = 0; source < n.sources(); ++source) {
      const int from = frame + source / n.joints - n.window / 2;
      if (from < 0 || from >= n.frames) continue;
      const double value = widen(in[((clip * n.frames + from) * n.joints + source % n.joints) * stride + channel]);
      right_out[i] += 0.5 * widen(graph[row * pitch + source]) * value;
      right_sums[row * n.sources() + source] += widen(other[i]) * value;
    }
  }
  const std::string form = joined ? " joined" : " by head";
  found["aggregate" + form] = widened(out), expected["aggregate" + form] = right_out;
  found["correlate" + form] = widened(sums, parts), expected["correlate" + form] = right_sums;
}

template <class T>
void run_graph(const Case& n, Arrays& found) {
  constexpr int parts = 2;
  const int heads = n.clips * n.heads, edges = n.sources() * n.joints, scalars = round_up(3 * n.heads, 8);
  const int pitch = round_up(n.sources(), kGraphAlignment);
  std::vector<char> mask;
  for (float value : random<float>(n.heads * n.joints * n.joints)) mask.push_back(value > 0.4f);
  std::vector<int64_t> slots;
  for (int source = 0; source < n.sources(); ++source) slots.push_back(source % n.window);
  auto projected = random<T>(n.nodes() * scalars), grad_scalars = unwritten<T>(projected.size());
  const auto shares = random<float>(n.joints), scores = random<float>(parts * heads * edges);
  const auto totals = random<float>(n.clips * n.joints * scalars), bias = random<float>(n.heads);
  const auto prior = random<float>(n.heads * edges);
  auto gates = unwritten<float>(heads * n.sources()), logits = gates;
  auto probabilities = unwritten<float>(heads * edges), parameters = unwritten<float>(heads * (edges + 1));
  auto sums = unwritten<float>(heads * (n.joints + n.window));
  auto along = unwritten<T>(heads * n.joints * pitch), grad_along = along, grad_against = along;
  auto against = unwritten<T>(n.clips * n.joints * round_up(n.sources() * n.heads, kGraphAlignment));

  const Queue queue{n.element, nullptr};
  Attention a{n.clips, n.frames, n.joints, n.heads, n.window, 0.5f, {projected.data(), n.joints, scalars},
              scalars, reinterpret_cast<const bool*>(mask.data()), shares.data(), slots.data(), gates.data(),
              probabilities.data()};
  graph_forward(queue, a, parts, scores.data(), totals.data(), bias.data(), prior.data(),
                {along.data(), against.data()});
  graph_backward(queue, a, parts, scores.data(), {parameters.data(), logits.data(), sums.data()},
                 {grad_along.data(), grad_against.data()});
  a.scalars.data = grad_scalars.data();
  scalar_gradients(queue, a, sums.data());
  found["along"] = widened(along), found["against"] = widened(against);
  found["grad_along"] = widened(grad_along), found["grad_against"] = widened(grad_against);
  found["grad_prior"] = widened(parameters), found["grad_scalars"] = widened(grad_scalars);
}

template <class T>
void run_norm(const Case& n, Arrays& found) {
  constexpr int parts = 5;
  const auto x = random<T>(n.nodes() * n.channels);
  const auto weight = random<float>(n.channels);
  const std::vector<float> counts(n.clips, 2);
  auto mean = weight, variance = weight, statistics = unwritten<float>(2 * n.channels);
  auto sums = unwritten<float>(parts * 2 * n.channels), parameters = unwritten<float>(3 * n.channels);
  auto y = unwritten<T>(x.size()), inner = y, grad_x = y;
  std::vector<uint8_t> signs(round_up(n.channels, kNormTile) * n.nodes() / norm_vector(n.channels, sizeof(T)));
  int64_t batches = 0;

  const Queue queue{n.element, nullptr};
  const Norm norm{x.data(), n.nodes(), n.channels,    parts,             counts.data(), n.clips,
                  true,     0.1f,      weight.data(), statistics.data(), sums.data(),   signs.data()};
  norm_moments(queue, norm, &batches);
  norm_apply(queue, norm, {mean.data(), variance.data(), 0.1f, 1e-5f}, weight.data(), weight.data(), x.data(),
             y.data());
  norm_gradient_sums(queue, norm, y.data(), x.data(), inner.data());
  norm_input_gradient(queue, norm, inner.data(), parameters.data(), grad_x.data());
  found["y"] = widened(y), found["grad_x"] = widened(grad_x), found["grad_norm"] = widened(parameters);
  found["running_mean"] = widened(mean), found["running_variance"] = widened(variance);
}

// What is wrong with the first result that is wrong, or nothing. `allowed` is a share of the largest value.
std::string compare(const Arrays& actual, const Arrays& expected, double allowed) {
  for (const auto& [name, values] : expected) {
    double largest = 1e-3;
    for (double value : values) largest = std::max(largest, std::abs(value));
    for (size_t i = 0; i < values.size(); ++i) {
      const double found = actual.at(name).at(i);
      if (!(std::abs(found - values[i]) <= allowed * largest)) {
        return name + "[" + std::to_string(i) + "] is " + std::to_string(found) + ", not " +
               std::to_string(values[i]);
      }
    }
  }
  return "";
}

std::string fault_in(const Case& test) {
  Arrays found[2], expected;
  with_element(test.element, [&](auto zero) {
    using T = decltype(zero);
    for (const bool descending : {false, true}) {
      shim::descending = descending;
      for (const bool joined : {false, true}) run_products<T>(test, joined, found[descending], expected);
      run_graph<T>(test, found[descending]);
      run_norm<T>(test, found[descending]);
    }
  });
  const double allowed = test.element == Element::float32 ? 5e-6 : test.element == Element::bfloat16 ? 2e-2 : 3e-3;
  const std::string fault = compare(found[0], expected, allowed);
  return fault.empty() ? compare(found[1], found[0], 0) : fault;
}

bool passes(const Case& test) {
  const std::string fault = fault_in(test);
  std::printf("%s: %s\n", test.name, fault.empty() ? "ok" : ("WRONG " + fault).c_str());
  return fault.empty();
}

bool each_ignored_barrier_is_noticed() {
  bool all = passes(kBarrierCase) && !shim::barriers_met().empty();
  for (const std::string& barrier : shim::barriers_met()) {
    shim::ignored_barrier = barrier;
    const std::string fault = fault_in(kBarrierCase);
    std::printf("without %s: %s\n", barrier.c_str(), fault.empty() ? "NOT NOTICED" : fault.c_str());
    all &= !fault.empty();
  }
  return all;
}

}  // namespace

int main(int count, char** arguments) {
  const std::string only = count > 1 ? arguments[1] : "";
  if (only == "--barriers") return each_ignored_barrier_is_noticed() ? EXIT_SUCCESS : EXIT_FAILURE;
  int run = 0, passed = 0;
  for (const Case& test : kCases) {
    if (!only.empty() && only != test.name) continue;
    ++run;
    passed += passes(test);
  }
  std::printf("%d of %d cases passed\n", passed, run);
  return run > 0 && passed == run ? EXIT_SUCCESS : EXIT_FAILURE;
}
