"""Networks, as tensors in and tensors out."""
