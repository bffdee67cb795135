"""Runs the contestants, checks their answers and reports. docs/performance.md has the method."""
