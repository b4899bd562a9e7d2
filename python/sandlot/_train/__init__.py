"""The training environments. Unlike the rest of the package, these import NumPy and Gymnasium."""
