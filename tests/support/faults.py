"""Commands in processes of their own, to be killed or starved of disk, and damage for files."""

import copy
import errno
import itertools
import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

from hypothesis import strategies as st

_PRELOADED = [
    *("cfi.cli", "cfi.generation", "cfi.train.fitting", "peft", "sklearn.linear_model"),
    *("diffusers.models.autoencoders.autoencoder_kl", "transformers.models.dinov2.modeling_dinov2"),
]


def run_apart(*arguments, **faults):
    """The exit status and output of `cfi *arguments`. Each is a fork of one clean process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    with tempfile.NamedTemporaryFile() as log:
        given = (list(map(str, arguments)), os.environ["CFI_WEIGHTS"], log.name)
        process = context.Process(target=_command, args=given, kwargs=faults)
        process.start()
        process.join()
        return process.exitcode, Path(log.name).read_text()


def _command(arguments, weights, log, *, kill_at=None, full_at=None, file_bytes=None, eager=False):
    """`kill_at` and `full_at` count the files written. `eager` saves after every update."""
    import resource

    import torch

    from cfi.cli import main
    from cfi.train.fitting import checkpoint

    def fsync(descriptor, written=itertools.count(1)):  # noqa: B008
        number = next(written)
        if number == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        if number == full_at:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    torch.set_num_threads(1)
    os.environ["CFI_WEIGHTS"], os.fsync = weights, fsync
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream.fileno())
    if file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    if eager:
        checkpoint._SAVE_EVERY_SECONDS = 0
    main(arguments)


ODD_VALUES = [None, True, -1, 0, 1, 2**70, 0.5, 1e308, float("nan"), "", "x", "../a", "a\0", [], {}]
ODD_VALUES += [[[]], {"a": None}, "x" * 5000]


def places(value, way=()):
    """The keys that lead to each part of a JSON value, with two items of each list."""
    keys = (
        value if isinstance(value, dict) else range(len(value))[:2] if type(value) is list else ()
    )
    for key in keys:
        yield (*way, key)
        yield from places(value[key], (*way, key))


def changed(value, way, new):
    """A copy with another value at the end of `way`, or with none if `new` is `...`."""
    part = value = copy.deepcopy(value)
    for key in way[:-1]:
        part = part[key]
    if new is ...:
        del part[way[-1]]
    else:
        part[way[-1]] = new
    return value


def altered(value):
    """A strategy for JSON values that differ from `value` in one place."""
    ways, news = st.sampled_from(list(places(value))), st.sampled_from([*ODD_VALUES, ...])
    return st.builds(lambda way, new: changed(value, way, new), ways, news)


@st.composite
def scrambled(draw, data, within=None):
    """`data` with a few bytes replaced among the first `within`, and perhaps cut short."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, min(within or len(data), len(data)) - 1))
        data[at : at + draw(st.integers(0, 4))] = draw(st.binary(min_size=1, max_size=4))
    return bytes(data[: draw(st.none() | st.integers(0, len(data)))])
