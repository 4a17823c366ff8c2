"""Plumbing that every layer uses. It imports nothing else from cfi."""
