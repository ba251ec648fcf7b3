//! What PyTorch's profiler records beside a capture.
