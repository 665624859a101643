"""Measures the `slic` binary against scikit-image and other SLIC tools."""
