import os

# Before any test loads ONNX Runtime.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
