"""Compares oar with real PaddlePaddle, and records Paddle's answers for the C++ tests."""

# Paddle 2.6 exports half of another zlib, and a process that loads Python's after it crashes.
import zlib  # noqa: F401
