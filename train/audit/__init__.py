"""Whether a dataset, or a detector on it, can look good for the wrong reason."""

from cfi.train.audit.dataset import audit_dataset
from cfi.train.audit.results import Audit, Finding

__all__ = ["Audit", "Finding", "audit_dataset"]
