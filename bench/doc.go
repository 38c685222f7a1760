// Package bench holds Sheaf's Go benchmarks, beside the scripts that compare it
// with PyTorch, NumPy, ONNX Runtime, JAX and ggml. See docs/performance.md.
package bench
