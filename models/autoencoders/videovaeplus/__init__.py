"""VideoVAE+ (Xing et al., 2024), written from a description of its layers.

The attribute names are the keys of the published checkpoints.
"""
