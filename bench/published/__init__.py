"""Models as people deploy them, for the benchmark and for tests/models."""
