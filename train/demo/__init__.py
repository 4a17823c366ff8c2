"""The whole job, small, on footage that comes with the install."""

from cfi.train.demo.job import CAVEAT, run_demo

__all__ = ["CAVEAT", "run_demo"]
