"""Decoding in worker processes, so that a decoder that hangs or crashes costs one video.

Nothing here imports torch or pydantic: a worker would take far longer to start.
"""
