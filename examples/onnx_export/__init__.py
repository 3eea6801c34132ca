"""The parts of to_onnx.py."""
