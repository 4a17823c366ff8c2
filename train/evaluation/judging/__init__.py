"""From what was gathered on a run to its result and its verdict."""
