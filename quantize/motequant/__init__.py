"""Writes, reads and compiles int8 `.tflite` networks. Knows nothing of sensor networks."""
