"""Benchmarks. They need Linux, and nothing else running."""
