"""The caller's side: a worker for each video that is open, kept for the next one."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from cfi.base.errors import CfiError, VideoError
from cfi.shards.video.decoding.worker import Word, send

T = TypeVar("T")

STALL_SECONDS = 60.0
_TICK_SECONDS = 0.5
_STARTS = 2  # a signal to the whole job can kill a worker before it has begun to ignore it
# Not multiprocessing, which would run the user's script again and is barred in DataLoader workers.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from cfi.shards.video.decoding.worker import serve; serve()"
)
_CFI_PARENT = str(Path(__file__).parents[4])

# No lock guards these: the garbage collector may close a stream at any moment, in any thread.
_workers: set["_Worker"] = set()
_idle: list["_Worker"] = []


def isolated(
    task: Callable[..., Iterator[T]], path: str | os.PathLike[str], *arguments: object
) -> Iterator[T]:
    """What the generator `task(path, *arguments)` yields in a worker, an item at a time."""
    worker = _begin((task, (Path(path).absolute(), *arguments)))
    try:
        while (reply := worker.ask(Word.NEXT)) is not Word.DONE:
            if isinstance(reply, CfiError):
                raise reply
            yield reply
    except GeneratorExit:
        with suppress(VideoError):
            worker.ask(Word.CLOSE)
    finally:
        if worker in _workers:
            _idle.append(worker)


def _begin(request: object) -> "_Worker":
    """A worker that has accepted `request`. No file is open yet, so a failure is not a video's."""
    starts = 0
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            worker, starts = _Worker(), starts + 1
        try:
            worker.ask(request)
            return worker
        except VideoError as error:
            if starts == _STARTS:
                raise CfiError(
                    f"No process to decode videos will start: {error}. Check the free memory, "
                    f"and that {sys.executable} can import cfi."
                ) from None


class _Worker:
    def __init__(self) -> None:
        # In a process group of its own, so that Ctrl-C does not reach it.
        apart: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
            apart = {"creationflags": flags}
        paths = [entry or _CFI_PARENT for entry in sys.path]  # "" is wherever the user is by now
        self.process: Any = subprocess.Popen(
            [sys.executable, "-X", f"utf8={sys.flags.utf8_mode}", "-c", _PROGRAM, *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            **apart,
        )
        self._waiting, self._silence, self._stalled = False, 0.0, False
        _workers.add(self)
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, request: object) -> Any:
        try:
            self._silence, self._waiting = 0.0, True
            send(self.process.stdin, request)
            while (reply := pickle.load(self.process.stdout)) is Word.ALIVE:
                self._silence = 0.0
            return reply
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.end()
            raise VideoError(self._cause()) from None
        except BaseException:  # such as Ctrl-C. The reply would go to the next caller.
            self.end()
            raise
        finally:
            self._waiting = False

    def end(self) -> None:
        _workers.discard(self)
        self.process.kill()
        self.process.wait()
        self._close_pipes()

    def disown(self) -> None:
        """In a fork. The worker is the parent's, and must see its pipe close when that ends."""
        self.process.returncode = 0
        self._close_pipes()

    def _close_pipes(self) -> None:
        # Beneath their buffers, which would flush, and whose locks a fork may find held.
        self.process.stdin.raw.close()
        self.process.stdout.raw.close()

    def _watch(self) -> None:
        """It counts its own ticks, so the time for which a job is suspended is no stall."""
        while self.process.poll() is None:
            time.sleep(_TICK_SECONDS)
            self._silence += _TICK_SECONDS
            if self._waiting and self._silence > STALL_SECONDS:
                self._stalled = True
                self.process.kill()

    def _cause(self) -> str:
        if self._stalled:
            return f"the decoder hung for {STALL_SECONDS:g} s"
        status = self.process.returncode
        names = {-number: number.name for number in signal.Signals}
        if names.get(status) == "SIGKILL":
            return "the decoder was killed, perhaps for lack of memory"
        return f"the decoder crashed ({names.get(status, f'status {status}')})"


def _let_go(how: Callable[[_Worker], None]) -> None:
    _idle.clear()
    while _workers:
        how(_workers.pop())


atexit.register(_let_go, _Worker.end)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=lambda: _let_go(_Worker.disown))
