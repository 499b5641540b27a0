// The CUDA kernels on the simulator, against the reference.
//
//   cuda_test [CASE]       every case, or one
//   cuda_test --barriers   ignore each barrier in turn, and require a wrong answer
#include <cstdio>
#include <cstring>
#include <random>

#include "../cuda/launch.cuh"
#include "attention_reference.h"

namespace {

using namespace fedgraph::gpu;

struct Case {
  const char* name;
  Sizes sizes;  // B, T, N, S, τ, d, C, C′
  Element element = Element::float32;
  bool tf32 = false;
};

const Case kCases[] = {
    {"one-frame", {2, 1, 18, 2, 3, 4, 8, 8}},
    {"two-frames", {2, 2, 20, 2, 3, 4, 8, 16}},
    {"odd-frames", {1, 5, 25, 2, 3, 4, 16, 8}},
    {"71-joints", {1, 3, 71, 2, 3, 4, 8, 8}},
    {"130-joints", {1, 1, 130, 1, 3, 2, 4, 4}},
    {"odd-channels", {2, 3, 7, 3, 3, 5, 3, 9}},
    {"many-channels", {1, 2, 5, 1, 3, 72, 136, 140}},
    {"many-frames", {1, 14, 4, 1, 3, 12, 4, 4}},
    {"window-1", {1, 5, 6, 2, 1, 4, 4, 4}},
    {"window-5", {1, 6, 9, 2, 5, 4, 4, 4}},
    {"one-joint", {1, 3, 1, 1, 3, 1, 1, 1}},
    {"tf32", {1, 3, 25, 2, 3, 8, 16, 16}, Element::float32, true},
    {"bfloat16", {2, 9, 25, 2, 3, 8, 16, 24}, Element::bfloat16},
    {"bfloat16-71-joints", {1, 2, 71, 1, 3, 8, 72, 8}, Element::bfloat16},
    {"float16", {1, 3, 20, 2, 3, 8, 72, 136}, Element::float16},
    {"float16-odd-channels", {1, 2, 18, 2, 3, 3, 4, 7}, Element::float16},
};

// Every loop in every kernel goes round more than once here, as a barrier at a loop's end needs.
const Case kBarrierCase = {"barriers", {1, 5, 34, 1, 1, 40, 36, 36}};

// A share of an array's largest value. The 16-bit formats round the graph, Z and H as well as the result.
double tolerance(const Case& test) {
  if (test.element == Element::bfloat16) return 2e-2;
  return test.element == Element::float16 || test.tf32 ? 3e-3 : 5e-6;
}

template <class T>
std::vector<T> narrow(const Array& values) {
  std::vector<T> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) store(result[i], static_cast<float>(values[i]));
  return result;
}

// An output starts as NaNs, so that an element which no thread writes is noticed.
template <class T>
std::vector<T> unwritten(size_t size) {
  return narrow<T>(Array(size, NAN));
}

// Sums the middle axis of [outer, ·, inner].
template <class T>
Array summed(const std::vector<T>& values, size_t outer, size_t inner) {
  Array sums(outer * inner);
  for (size_t i = 0; i < values.size(); ++i)
    sums[i / (values.size() / outer) * inner + i % inner] += widen(values[i]);
  return sums;
}

template <class T>
Array widened(const std::vector<T>& values) {
  return summed(values, 1, values.size());
}

// The second clip is an absent person. Head 0 has a row with only the self entry, and an empty one.
template <class T>
Inputs make_inputs(const Sizes& n, Array& query, Array& query_pad) {
  std::mt19937 generator(7);
  const auto random = [&](int size, double scale = 1) {
    Array values(size);
    for (double& value : values) value = scale * (generator() / 2147483648.0 - 1);
    return widened(narrow<T>(values));
  };
  const int N = n.joints;
  Inputs in{random(n.nodes() * n.inputs),           {},
            random(n.nodes() * n.width(), 3),       random(n.clips * n.heads * n.rows()),
            random(n.heads * n.rows() * N, 0.2),    random(n.heads * N * N),
            random(n.outputs * n.heads * n.inputs), random(n.outputs),
            random(n.nodes() * n.outputs)};
  if (n.clips > 1) std::fill(in.x.begin() + in.x.size() / n.clips, in.x.end(), 0.0);
  for (int i = 0; i < n.heads * N * N; ++i) {
    in.mask[i] = i / N != 1 && (i / N % N == i % N || (i >= N && in.mask[i] > 0.4));
  }
  query = random(n.nodes() * n.width(), 3);
  query_pad = random(n.width(), 3);
  auto next = query.begin();
  for (int b = 0; b < n.clips; ++b)
    for (int t = -n.window / 2; t < n.frames + n.window / 2; ++t)
      for (int i = 0; i < N * n.width(); ++i)
        in.padded_query.push_back(t >= 0 && t < n.frames ? *next++ : query_pad[i % n.width()]);
  return in;
}

template <class T>
Arrays run_kernels(const Case& test, const Inputs& in, const Array& queries, const Array& pad,
                   bool per_frame) {
  const Sizes& n = test.sizes;
  const Problem p{test.element, n.clips, n.frames, n.joints, n.heads, n.window, test.tf32, nullptr};
  Array transposed(in.weight.size());
  for (int i = 0; i < n.outputs * n.heads * n.inputs; ++i) {
    const int c = i % n.inputs, s = i / n.inputs % n.heads, o = i / n.inputs / n.heads;
    transposed[(c * n.heads + s) * n.outputs + o] = in.weight[i];
  }
  const auto x = narrow<T>(in.x), query = narrow<T>(queries), key = narrow<T>(in.key),
             query_pad = narrow<T>(pad);
  const auto weight = narrow<T>(in.weight), weight_back = narrow<T>(transposed),
             grad_y = narrow<T>(in.grad_y);
  const auto gate = narrow<float>(in.gate), prior = narrow<float>(in.prior), bias = narrow<float>(in.bias);
  const std::vector<char> mask(in.mask.begin(), in.mask.end());
  const Attention attention{query.data(), key.data(),   query_pad.data(),
                            gate.data(),  prior.data(), reinterpret_cast<const bool*>(mask.data()),
                            n.head_width};
  const Projection forward{x.data(), weight.data(), n.inputs, n.outputs};
  const Projection backward{grad_y.data(), weight_back.data(), n.outputs, n.inputs};

  Arrays out;
  const auto run_mix = [&](const auto& graph) {
    constexpr int parts = 2;
    auto y = unwritten<T>(grad_y.size()), grad_x = unwritten<T>(x.size());
    auto partial_sums = unwritten<float>(parts * weight.size());
    mix(p, graph, forward, bias.data(), false, y.data());
    mix(p, graph, backward, nullptr, true, grad_x.data());
    weight_gradient(p, graph, forward, grad_y.data(), parts, partial_sums.data());
    out["y"] = widened(y);
    out["grad_x"] = widened(grad_x);
    out["grad_weight"] = summed(partial_sums, 1, weight.size());
  };
  auto grad_graph = unwritten<float>(n.clips * prior.size());
  graph_gradient(p, forward, grad_y.data(), grad_graph.data());
  out["grad_prior"] = summed(grad_graph, 1, prior.size());

  if (per_frame) {
    auto log_normaliser = unwritten<float>(n.frames * gate.size());
    std::vector<float> grad_gate(log_normaliser.size()), grad_query(in.padded_query.size()),
        grad_key(key.size());
    frame_normalisers(p, attention, log_normaliser.data());
    const FrameGraph graph{attention, log_normaliser.data()};
    run_mix(graph);
    frame_backward(p, graph, forward, grad_y.data(), grad_gate.data(), grad_query.data(), grad_key.data());
    out["grad_gate"] = summed(grad_gate, n.clips, n.heads * n.rows());
    out["grad_query"] = widened(grad_query);
    out["grad_key"] = widened(grad_key);
  } else {
    auto probability = unwritten<float>(grad_graph.size()), graph = probability, scratch = probability;
    auto grad_gate = unwritten<float>(gate.size());
    auto grad_query = unwritten<T>(in.padded_query.size()), grad_key = unwritten<T>(key.size());
    graph_forward(p, attention, probability.data(), graph.data());
    run_mix(ClipGraph{graph.data()});
    graph_backward(p, attention, probability.data(), grad_graph.data(), scratch.data(), grad_gate.data(),
                   grad_query.data(), grad_key.data());
    out["grad_gate"] = widened(grad_gate);
    out["grad_query"] = widened(grad_query);
    out["grad_key"] = widened(grad_key);
  }
  return out;
}

// What is wrong with the first result that is wrong, or nothing.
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

// Both forms, in both schedules, which must agree to the last bit.
std::string fault_in(const Case& test) {
  std::string fault;
  with_element(test.element, [&](auto zero) {
    using T = decltype(zero);
    Array query, query_pad;
    const Inputs in = make_inputs<T>(test.sizes, query, query_pad);
    for (const bool per_frame : {false, true}) {
      const std::string form = per_frame ? "per frame: " : "per clip: ";
      shim::descending = false;
      const Arrays first = run_kernels<T>(test, in, query, query_pad, per_frame);
      fault = compare(first, reference(test.sizes, in, per_frame ? 1 : test.sizes.frames), tolerance(test));
      shim::descending = true;
      if (fault.empty()) fault = compare(run_kernels<T>(test, in, query, query_pad, per_frame), first, 0);
      if (!fault.empty()) return void(fault = form + fault);
    }
  });
  return fault;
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
