// Passes tensors' addresses to the kernels. fedgraph/ops checks shapes and allocates.
// Leaving out torch's C++ headers makes the build several times quicker.
#ifndef __clang__
#pragma GCC optimize("Os")  // nothing here is worth the time to optimise
#endif

#include <pybind11/pybind11.h>
#include <sys/mman.h>
#include <torch/csrc/stable/c/shim.h>

#include <exception>
#include <stdexcept>
#include <string>

#include "blocks.h"
#include "freq.h"
#include "kernels.h"
#include "threads.h"

namespace py = pybind11;
using Tensor = py::handle;

namespace fedgraph::cpu {

int thread_count() {
  uint32_t count = 1;
  torch_get_num_threads(&count);
  return count;
}

void run_tasks(int count, const std::function<void(int)>& task) {
  struct Job {
    const std::function<void(int)>& task;
    std::vector<std::exception_ptr> failures;
  } job{task, std::vector<std::exception_ptr>(count)};
  const auto run = [](int64_t first, int64_t last, void* context) {
    Job& job = *static_cast<Job*>(context);
    for (int64_t index = first; index < last; ++index) {
      try {
        job.task(index);
      } catch (...) {
        job.failures[index] = std::current_exception();
      }
    }
  };
  {
    const py::gil_scoped_release others_may_run;
    if (torch_parallel_for(0, count, 1, run, &job) != 0)
      throw std::runtime_error("torch could not start its threads");
  }
  for (const std::exception_ptr& failure : job.failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

namespace {

template <class T>
T* data(Tensor tensor) {
  if (tensor.is_none()) return nullptr;
  if (!tensor.attr("is_contiguous")().cast<bool>() || tensor.attr("itemsize").cast<size_t>() != sizeof(T)) {
    throw py::value_error("the CPU kernels need contiguous tensors of matching dtypes");
  }
  return reinterpret_cast<T*>(tensor.attr("data_ptr")().cast<uintptr_t>());
}

// Asks for huge pages for a tensor that a kernel is about to fill, as NumPy does. A large tensor is often
// newly mapped, and faulting it in 4 KiB at a time costs more than a batch norm does.
template <class T>
T* output(Tensor tensor) {
  T* const first = data<T>(tensor);
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const auto address = reinterpret_cast<uintptr_t>(first);
  const uintptr_t start = (address + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end =
      first ? (address + tensor.attr("nbytes").cast<uintptr_t>()) / kHugePage * kHugePage : 0;
  if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);  // only a hint
#endif
  return first;
}

Index size(Tensor tensor, int axis) { return tensor.attr("size")(axis).cast<Index>(); }

template <class E>
Activations<E> activations(Tensor tensor) {
  const py::tuple shape = tensor.attr("shape");
  return {std::is_const_v<E> ? data<E>(tensor) : output<E>(tensor), shape[0].cast<Index>(),
          shape[1].cast<Index>(), shape[2].cast<Index>(), shape[3].cast<Index>()};
}

Window window_of(Tensor graph) {
  return {size(graph, -3), size(graph, -2) / size(graph, -1), size(graph, -1)};
}

// (query, key, query_pad, gate, prior, mask). Backward has no prior.
template <class E>
Attention<E> attention(py::tuple tensors) {
  const Index joints = size(tensors[0], 2);
  return {{size(tensors[3], 1), size(tensors[3], 2) / joints, joints},
          activations<const E>(tensors[0]),
          activations<const E>(tensors[1]),
          data<Real<E>>(tensors[2]),
          data<Real<E>>(tensors[3]),
          data<Real<E>>(tensors[4]),
          data<bool>(tensors[5])};
}

// The gradients of (query, key, query_pad, gate).
template <class E>
AttentionGradients<E> attention_gradients(py::tuple tensors) {
  return {activations<E>(tensors[0]), activations<E>(tensors[1]), data<Real<E>>(tensors[2]),
          data<Real<E>>(tensors[3])};
}

// The gradients of (x, graph, weight, bias).
template <class E>
MixGradients<E> mix_gradients(py::tuple tensors) {
  using R = Real<E>;
  return {activations<E>(tensors[0]), data<R>(tensors[1]), data<R>(tensors[2]), data<R>(tensors[3])};
}

template <class E>
void bind_attention(py::module_ m) {
  using R = Real<E>;
  m.def("graph_forward", [](py::tuple scores, Tensor probabilities, Tensor graph) {
    graph_forward(attention<E>(scores), data<R>(probabilities), data<R>(graph));
  });
  m.def("graph_backward", [](py::tuple scores, Tensor probabilities, Tensor grad, py::tuple grads) {
    graph_backward(attention<E>(scores), data<R>(probabilities), data<R>(grad),
                   attention_gradients<E>(grads));
  });
  m.def("mix_forward", [](Tensor x, Tensor graph, Tensor weight, Tensor bias, Tensor y) {
    const Mix<E> mix{window_of(graph), activations<const E>(x), data<R>(weight)};
    mix_forward(mix, data<R>(graph), data<R>(bias), activations<E>(y));
  });
  m.def("mix_backward", [](Tensor x, Tensor graph, Tensor weight, Tensor grad, py::tuple grads) {
    const Mix<E> mix{window_of(graph), activations<const E>(x), data<R>(weight)};
    mix_backward(mix, data<R>(graph), activations<const E>(grad), mix_gradients<E>(grads));
  });
  m.def("frame_forward", [](Tensor x, py::tuple scores, Tensor weight, Tensor bias, Tensor y) {
    const Attention<E> graphs = attention<E>(scores);
    const Mix<E> mix{graphs.window, activations<const E>(x), data<R>(weight)};
    frame_forward(mix, graphs, data<R>(bias), activations<E>(y));
  });
  m.def("frame_backward", [](Tensor x, py::tuple scores, Tensor weight, Tensor grad, py::tuple mix_grads,
                             py::tuple score_grads) {
    const Attention<E> graphs = attention<E>(scores);
    const Mix<E> mix{graphs.window, activations<const E>(x), data<R>(weight)};
    frame_backward(mix, graphs, activations<const E>(grad), mix_gradients<E>(mix_grads),
                   attention_gradients<E>(score_grads));
  });
}

template <class E>
void bind_dense(py::module_ m) {
  using R = Real<E>;
  py::class_<Convolution<E>>(m, "Convolution", py::module_local())
      .def(py::init([](Tensor x, Tensor weight, Index stride, Index dilation) {
             return Convolution<E>{activations<const E>(x), data<R>(weight), size(weight, 0), stride,
                                   dilation};
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("forward", [](const Convolution<E>& self, Tensor bias,
                         Tensor y) { convolution_forward(self, data<R>(bias), activations<E>(y)); })
      .def("input_gradient",
           [](const Convolution<E>& self, Tensor grad, Tensor grad_x) {
             convolution_input_gradient(self, activations<const E>(grad), activations<E>(grad_x));
           })
      .def("weight_gradient",
           [](const Convolution<E>& self, Tensor grad, Tensor grad_weight, Tensor grad_bias) {
             convolution_weight_gradient(self, activations<const E>(grad), data<R>(grad_weight),
                                         data<R>(grad_bias));
           });

  py::class_<Norm<E>>(m, "Norm", py::module_local())
      .def(py::init([](Tensor x, Tensor counts, Tensor weight, Tensor statistics, bool from_batch, double eps,
                       double slope) {
             const Index sequences = counts.is_none() ? 1 : size(x, 0), channels = size(x, -1);
             const Index rows = x.attr("numel")().cast<Index>() / sequences / channels;
             return Norm<E>{data<E>(x),      sequences,           rows,       channels, data<R>(counts),
                            data<R>(weight), data<R>(statistics), from_batch, eps,      slope};
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>())
      .def("forward", [](const Norm<E>& self, Tensor bias, Tensor residual,
                         Tensor y) { norm_forward(self, data<R>(bias), data<E>(residual), output<E>(y)); })
      .def("backward", [](const Norm<E>& self, Tensor y, Tensor grad, Tensor grad_sum, Tensor grad_x,
                          Tensor grad_weight, Tensor grad_bias) {
        norm_backward(self, data<E>(y), data<E>(grad), output<E>(grad_sum), output<E>(grad_x),
                      data<R>(grad_weight), data<R>(grad_bias));
      });
}

// (rows, columns, weight, basis)
template <class T>
RankOneMaps<T> rank_one_maps(py::tuple tensors) {
  return {data<T>(tensors[0]), data<T>(tensors[1]), data<T>(tensors[2]), data<T>(tensors[3]),
          size(tensors[0], 0), size(tensors[0], 1), size(tensors[2], 0), size(tensors[0], 2)};
}

// (x, weight, bias, dynamic, prior, gate_taps)
template <class E>
ChannelMix<E> channel_mix(py::tuple tensors) {
  using R = Real<E>;
  const Index subsets = size(tensors[3], 1);
  return {activations<const E>(tensors[0]),
          data<R>(tensors[1]),
          data<R>(tensors[2]),
          data<R>(tensors[3]),
          data<R>(tensors[4]),
          data<R>(tensors[5]),
          size(tensors[1], 0) / subsets,
          subsets,
          size(tensors[3], 2),
          size(tensors[4], 1)};
}

template <class E>
void bind_freq(py::module_ m) {
  using R = Real<E>;
  m.def("rank_one_forward",
        [](py::tuple maps, Tensor out) { rank_one_forward(rank_one_maps<R>(maps), data<R>(out)); });
  m.def("rank_one_backward", [](py::tuple maps, Tensor grad, py::tuple grads) {
    rank_one_backward(rank_one_maps<R>(maps), data<R>(grad), data<R>(grads[0]), data<R>(grads[1]));
  });
  m.def("channel_mix_forward", [](py::tuple mix, Tensor y, Tensor mixed, Tensor values) {
    channel_mix_forward(channel_mix<E>(mix), activations<E>(y), {output<R>(mixed), output<E>(values)});
  });
  m.def("channel_mix_backward", [](py::tuple mix, Tensor mixed, Tensor values, Tensor grad, py::tuple grads) {
    channel_mix_backward(channel_mix<E>(mix), {data<R>(mixed), data<E>(values)}, activations<const E>(grad),
                         {activations<E>(grads[0]), data<R>(grads[1]), data<R>(grads[2]), data<R>(grads[3]),
                          data<R>(grads[4]), data<R>(grads[5])});
  });
}

Index numel(Tensor tensor) { return tensor.attr("numel")().cast<Index>(); }

// (x, counts, parameters, norms, training, width, stride, taps, keep). A norm is (running_mean, running_var,
// momentum, eps, slope), and keep(size) gives a tensor. Forward has no gradients.
template <class T>
Block<T> block(py::tuple call, py::tuple gradients = py::tuple()) {
  std::vector<Parameter<T>> parameters;
  for (const Tensor value : call[2]) {
    T* const gradient = gradients.empty() ? nullptr : data<T>(gradients[parameters.size()]);
    parameters.push_back({data<T>(value), gradient, numel(value)});
  }
  std::vector<NormState<T>> norms;
  for (const py::handle each : call[3]) {
    const auto norm = each.cast<py::tuple>();
    norms.push_back({data<T>(norm[0]), data<T>(norm[1]), std::min(numel(norm[0]), numel(norm[1])),
                     norm[2].cast<double>(), norm[3].cast<double>(), norm[4].cast<double>()});
  }
  const auto keep = [allocate = py::object(call[8])](Index size) { return output<T>(allocate(size)); };
  return {activations<const T>(call[0]),
          data<T>(call[1]),
          parameters,
          norms,
          call[4].cast<bool>(),
          call[5].cast<Index>(),
          call[6].cast<Index>(),
          call[7].cast<Index>(),
          keep};
}

// (mask, joint_shares, gate_slots)
template <class T>
Wiring<T> wiring(py::tuple tensors) {
  const Index joints = size(tensors[1], 0);
  return {{size(tensors[0], 0), size(tensors[2], 0) / joints, joints},
          data<bool>(tensors[0]),
          data<T>(tensors[1]),
          data<Index>(tensors[2])};
}

// `own` is what only this kind of block takes, and `grads` has the gradients of its activations.
template <class T>
void bind_blocks(py::module_ m) {
  m.def("stgat_block_forward", [](py::tuple call, py::tuple own, Tensor y) {
    stgat_block_forward(block<T>(call), wiring<T>(own), activations<T>(y));
  });
  m.def("stgat_block_backward",
        [](py::tuple call, py::tuple own, Tensor y, Tensor grad, py::tuple grads, py::tuple of_parameters) {
          stgat_block_backward(block<T>(call, of_parameters), wiring<T>(own), activations<const T>(y),
                               activations<const T>(grad), activations<T>(grads[0]));
        });
  m.def("freqmix_block_forward", [](py::tuple call, py::tuple own, Tensor y) {
    freqmix_block_forward(block<T>(call), activations<const T>(own[0]), own[1].cast<bool>(),
                          activations<T>(y));
  });
  m.def("freqmix_block_backward",
        [](py::tuple call, py::tuple own, Tensor y, Tensor grad, py::tuple grads, py::tuple of_parameters) {
          freqmix_block_backward(block<T>(call, of_parameters), activations<const T>(own[0]),
                                 own[1].cast<bool>(), activations<const T>(y), activations<const T>(grad),
                                 activations<T>(grads[0]), activations<T>(grads[1]));
        });
}

// A submodule for each dtype of activations, under torch's name for it.
template <class E>
void bind(py::module_ m) {
  bind_attention<E>(m);
  bind_dense<E>(m);
  bind_freq<E>(m);
  if constexpr (std::is_same_v<E, Real<E>>) bind_blocks<E>(m);
}

}  // namespace
}  // namespace fedgraph::cpu

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  using namespace fedgraph::cpu;
  bind<float>(m.def_submodule("float32"));
  bind<double>(m.def_submodule("float64"));
#ifdef FEDGRAPH_BFLOAT16
  bind<BFloat16>(m.def_submodule("bfloat16"));
#endif
  m.def("spin_multiply_adds", spin_multiply_adds);
}
