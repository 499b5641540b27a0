"""A run's model as one ONNX file, with its preprocessing and calibration inside."""
