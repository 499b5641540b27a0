// Passes tensors' addresses to the kernels. The cuda.py files of fedgraph/ops allocate the tensors.
// Leaving out torch's headers makes the build several times quicker.
#include <pybind11/pybind11.h>

#include <cstdint>
#include <string>

#include "kernels.h"

namespace py = pybind11;
using namespace fedgraph::gpu;
using Tensor = py::handle;
using Record = py::handle;  // a named tuple

namespace {

int size(Tensor tensor, int axis) { return tensor.attr("size")(axis).cast<int>(); }
int64_t stride(Tensor tensor, int axis) { return tensor.attr("stride")(axis).cast<int64_t>(); }

template <class T>
T* address(Tensor tensor, uintptr_t alignment) {
  const auto number = tensor.attr("data_ptr")().cast<uintptr_t>();
  if (number % alignment != 0) throw py::value_error("the CUDA kernels need aligned tensors");
  return reinterpret_cast<T*>(number);
}

template <class T = void>
T* data(Tensor tensor) {
  if (tensor.is_none()) return nullptr;
  if (!tensor.attr("is_contiguous")().cast<bool>()) {
    throw py::value_error("the CUDA kernels need contiguous tensors");
  }
  return address<T>(tensor, std::is_void_v<T> ? 16 : 1);
}

// Some channels of a contiguous [B,T,rows,channels].
Rows rows_of(Tensor tensor) {
  return {address<void>(tensor, 16), size(tensor, 2), static_cast<int>(stride(tensor, 2))};
}

Queue queue_of(Record queue) {
  const auto name = queue.attr("element").cast<std::string>();
  void* stream = reinterpret_cast<void*>(queue.attr("stream").cast<uintptr_t>());
  if (name == "float32") return {Element::float32, stream};
  if (name == "tf32") return {Element::tf32, stream};
  if (name == "bfloat16") return {Element::bfloat16, stream};
  if (name == "float16") return {Element::float16, stream};
  throw py::type_error("the CUDA kernels take float32, bfloat16 or float16, not " + name);
}

Windows windows_of(Tensor in, int window, int groups) {
  return {size(in, 0), size(in, 1), window, groups, size(in, 3) / groups};
}

Attention attention_of(Record wiring, float score_scale, Tensor scalars, Tensor gates, Tensor probabilities) {
  const py::object mask = wiring.attr("mask"), slots = wiring.attr("gate_slots");
  return {size(scalars, 0),
          size(scalars, 1),
          size(mask, 1),
          size(mask, 0),
          size(slots, 0) / size(mask, 1),
          score_scale,
          rows_of(scalars),
          size(scalars, 3),
          data<bool>(mask),
          data<float>(wiring.attr("joint_shares")),
          data<int64_t>(slots),
          data<float>(gates),
          data<float>(probabilities)};
}

Norm norm_of(Record norm) {
  const py::object x = norm.attr("x"), counts = norm.attr("counts"), sums = norm.attr("partial_sums");
  return {data(x),
          size(x, 0),
          size(x, 1),
          size(sums, 0),
          data<float>(counts),
          counts.is_none() ? 1 : size(counts, 0),
          norm.attr("training").cast<bool>(),
          norm.attr("slope").cast<float>(),
          data<float>(norm.attr("weight")),
          data<float>(norm.attr("statistics")),
          data<float>(sums),
          data<uint8_t>(norm.attr("positive"))};
}

void bind_products(py::module_& m) {
  m.def("aggregate", [](Record queue, Tensor graph, Tensor in, int window, float scale, Tensor first,
                        Tensor second, Tensor out) {
    aggregate(queue_of(queue), windows_of(in, window, size(graph, 1)), data(graph), rows_of(in), scale,
              data(first), data(second), rows_of(out));
  });
  m.def("correlate", [](Record queue, Tensor sources, Tensor targets, int window, Tensor sums) {
    correlate(queue_of(queue), windows_of(sources, window, size(sums, 2)), rows_of(sources), rows_of(targets),
              size(sums, 0), data<float>(sums));
  });
}

void bind_graph(py::module_& m) {
  m.def("graph_forward",
        [](Record queue, Record wiring, float scale, Tensor scalars, Tensor scores, Tensor totals,
           Tensor gate_bias, Tensor prior, Tensor gates, Tensor probabilities, Tensor along, Tensor against) {
          graph_forward(queue_of(queue), attention_of(wiring, scale, scalars, gates, probabilities),
                        size(scores, 0), data<float>(scores), data<float>(totals), data<float>(gate_bias),
                        data<float>(prior), {data(along), data(against)});
        });
  m.def("graph_backward",
        [](Record queue, Record wiring, Tensor scalars, Tensor gates, Tensor probabilities, Tensor grad_graph,
           Tensor parameters, Tensor logits, Tensor sums, Tensor along, Tensor against) {
          graph_backward(queue_of(queue), attention_of(wiring, 1, scalars, gates, probabilities),
                         size(grad_graph, 0), data<float>(grad_graph),
                         {data<float>(parameters), data<float>(logits), data<float>(sums)},
                         {data(along), data(against)});
        });
  m.def("scalar_gradients", [](Record queue, Record wiring, float scale, Tensor sums, Tensor grad_scalars) {
    scalar_gradients(queue_of(queue), attention_of(wiring, scale, grad_scalars, py::none(), py::none()),
                     data<float>(sums));
  });
}

void bind_norm(py::module_& m) {
  m.def("norm_moments", [](Record queue, Record norm, Tensor batches) {
    norm_moments(queue_of(queue), norm_of(norm), data<int64_t>(batches));
  });
  m.def("norm_apply", [](Record queue, Record norm, Tensor mean, Tensor variance, float momentum, float eps,
                         Tensor shift, Tensor bias, Tensor residual, Tensor y) {
    norm_apply(queue_of(queue), norm_of(norm), {data<float>(mean), data<float>(variance), momentum, eps},
               data<float>(shift), data<float>(bias), data(residual), data(y));
  });
  m.def("norm_gradient_sums", [](Record queue, Record norm, Tensor grad, Tensor more, Tensor inner) {
    norm_gradient_sums(queue_of(queue), norm_of(norm), data(grad), data(more), data(inner));
  });
  m.def("norm_input_gradient", [](Record queue, Record norm, Tensor inner, Tensor parameters, Tensor grad_x) {
    norm_input_gradient(queue_of(queue), norm_of(norm), data(inner), data<float>(parameters), data(grad_x));
  });
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  bind_products(m);
  bind_graph(m);
  bind_norm(m);
}
