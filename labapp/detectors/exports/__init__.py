"""Exported models, each run as it is shipped: ONNX, OpenVINO IR and TFLite, in their own runtimes."""
