// Passes tensors' addresses to the kernels. fedgraph/ops/attention/cuda.py checks shapes and allocates.
// Leaving out torch's headers makes the build several times quicker.
#include <pybind11/pybind11.h>

#include <cstdint>
#include <string>

#include "kernels.h"

namespace py = pybind11;
using namespace fedgraph::gpu;
using Tensor = py::handle;

namespace {

template <class T = void>
T* data(Tensor tensor) {
  if (tensor.is_none()) return nullptr;
  const auto address = tensor.attr("data_ptr")().cast<uintptr_t>();
  if (!tensor.attr("is_contiguous")().cast<bool>() || address % 16 != 0) {
    throw py::value_error("the CUDA kernels need contiguous tensors, aligned to 16 bytes");
  }
  return reinterpret_cast<T*>(address);
}

int size(Tensor tensor, int axis) { return tensor.attr("size")(axis).cast<int>(); }

Element element_of(Tensor tensor) {
  const std::string dtype = py::str(tensor.attr("dtype"));
  if (dtype == "torch.float32") return Element::float32;
  if (dtype == "torch.bfloat16") return Element::bfloat16;
  if (dtype == "torch.float16") return Element::float16;
  throw py::type_error("the CUDA kernels take float32, bfloat16 or float16, not " + dtype);
}

template <class Graph>
void bind_mix(py::module_& m) {
  m.def("mix",
        [](const Problem& p, const Graph& graph, const Projection& projection, Tensor bias, bool reversed,
           Tensor y) { mix(p, graph, projection, data<float>(bias), reversed, data(y)); });
  m.def("weight_gradient",
        [](const Problem& p, const Graph& graph, const Projection& projection, Tensor grad_y, Tensor parts) {
          weight_gradient(p, graph, projection, data(grad_y), size(parts, 0), data<float>(parts));
        });
}

// Each structure keeps alive the tensors that it points into.
void bind_arguments(py::module_& m) {
  py::class_<Problem>(m, "Problem", py::module_local())
      .def(py::init([](Tensor x, int heads, int window, bool tf32, uintptr_t stream) {
        return Problem{element_of(x), size(x, 0), size(x, 1), size(x, 2),
                       heads,         window,     tf32,       reinterpret_cast<void*>(stream)};
      }));
  py::class_<Attention>(m, "Attention", py::module_local())
      .def(py::init([](Tensor query, Tensor key, Tensor query_pad, Tensor gate, Tensor prior, Tensor mask) {
             return Attention{data(query),
                              data(key),
                              data(query_pad),
                              data<float>(gate),
                              data<float>(prior),
                              data<bool>(mask),
                              size(query, 3) / size(mask, 0)};
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>(),
           py::keep_alive<1, 6>(), py::keep_alive<1, 7>());
  py::class_<ClipGraph>(m, "ClipGraph", py::module_local())
      .def(py::init([](Tensor weights) { return ClipGraph{data<float>(weights)}; }), py::keep_alive<1, 2>());
  py::class_<FrameGraph>(m, "FrameGraph", py::module_local())
      .def(py::init([](const Attention& attention, Tensor log_normaliser) {
             return FrameGraph{attention, data<float>(log_normaliser)};
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>());
  py::class_<Projection>(m, "Projection", py::module_local())
      .def(py::init([](Tensor x, Tensor weight) {
             return Projection{data(x), data(weight), size(x, 3), size(weight, 0)};
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>());
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  bind_arguments(m);
  bind_mix<ClipGraph>(m);
  bind_mix<FrameGraph>(m);
  m.def("graph_forward", [](const Problem& p, const Attention& attention, Tensor probability, Tensor graph) {
    graph_forward(p, attention, data<float>(probability), data<float>(graph));
  });
  m.def("graph_backward",
        [](const Problem& p, const Attention& attention, Tensor probability, Tensor grad_graph,
           Tensor grad_scores, Tensor grad_gate, Tensor grad_query, Tensor grad_key) {
          graph_backward(p, attention, data<float>(probability), data<float>(grad_graph),
                         data<float>(grad_scores), data<float>(grad_gate), data(grad_query), data(grad_key));
        });
  m.def("graph_gradient",
        [](const Problem& p, const Projection& projection, Tensor grad_y, Tensor grad_graph) {
          graph_gradient(p, projection, data(grad_y), data<float>(grad_graph));
        });
  m.def("frame_normalisers", [](const Problem& p, const Attention& attention, Tensor log_normaliser) {
    frame_normalisers(p, attention, data<float>(log_normaliser));
  });
  m.def("frame_backward", [](const Problem& p, const FrameGraph& graph, const Projection& projection,
                             Tensor grad_y, Tensor grad_gate, Tensor grad_query, Tensor grad_key) {
    frame_backward(p, graph, projection, data(grad_y), data<float>(grad_gate), data<float>(grad_query),
                   data<float>(grad_key));
  });
}
