"""The evaluation steps of `fedgraph.data.transforms`, as tensor operations that ONNX can hold.

The transforms branch on a clip's values and change arrays in place, which no exporter can trace. Each module
here follows its namesake there, and takes its tables from it. tests/export/test_preprocessing.py compares the
two under every setting, and each export compares them again.
"""
