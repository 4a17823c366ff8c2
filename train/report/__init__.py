"""Pictures, tables and the page. Matplotlib is imported only to draw."""

from cfi.train.report.timeline import draw_timeline

__all__ = ["draw_timeline"]
