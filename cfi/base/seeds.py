"""Randomness that follows from what a thing is, never from the order of the work."""

import hashlib
import json


def digest(*identity: object) -> str:
    """A stable 24-digit hexadecimal name for JSON-like values."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]


def seed_for(*identity: object) -> int:
    """A seed below 2**48, so that every JSON reader keeps it exact."""
    return int(digest(*identity)[:12], 16)
