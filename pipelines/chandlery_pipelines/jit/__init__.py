"""Compilation with Numba: the decorator of every kernel, and an LLVM vector type."""
