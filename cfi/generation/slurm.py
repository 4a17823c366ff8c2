"""A job's parts as a Slurm array."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cfi.base.errors import CfiError
from cfi.base.files import write_text
from cfi.base.progress import note, progress
from cfi.base.seeds import digest
from cfi.generation.plan import Part
from cfi.generation.worker import make_parts
from cfi.settings import Settings
from cfi.shards.store.receipts import receipt_names

_MARKER = ".slurm"  # holds the array's name for as long as it may be running
_OWN_OPTIONS = {"job-name", "clusters", "cluster", "array"}
_POLL_SECONDS = 5
_REQUEUES = 100  # after reaching the time limit; preemption does not count


@dataclass(frozen=True)
class _Task:
    out: Path
    settings: Settings

    def __call__(self, parts: Sequence[Part]) -> None:
        make_parts(parts, self.out, self.settings)

    def checkpoint(self, parts: Sequence[Part]) -> Any:
        """With this, submitit requeues a task that is preempted or out of time."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, parts)


def check_slurm(settings: Settings) -> None:
    try:
        import submitit  # noqa: F401
    except ImportError:
        raise CfiError("slurm.tasks needs submitit. Run `pip install submitit`.") from None
    for tool in ("sbatch", "squeue", "srun"):
        if not shutil.which(tool):
            raise CfiError(f"This machine has no {tool}. Use a login node, or set slurm.tasks=0.")
    if own := _OWN_OPTIONS & {key.replace("_", "-") for key in settings.slurm.options}:
        raise CfiError(
            f"With {min(own)} the array could not be followed. Take it from slurm.options."
        )


def refuse_running_array(out: Path) -> None:
    """An array outlives the command that started it, and so that command's lock."""
    if (out / _MARKER).is_file():
        name = (out / _MARKER).read_text()
        if not shutil.which("squeue") or _in_queue(name):
            raise CfiError(
                f"The Slurm array {name} may still be writing to {out}. Let it end, or scancel "
                "it, and then run this again on a login node."
            )
        (out / _MARKER).unlink()


def run_array(parts: Sequence[Part], out: Path, settings: Settings) -> None:
    """Returns when the last task has ended. Ctrl-C cancels the array."""
    name = f"cfi-{digest(str(out.absolute()), time.time())[:12]}"
    logs = Path(settings.slurm.logs).expanduser() / name
    names = {part.name for part in parts}
    write_text(out / _MARKER, name)
    try:
        _submit(parts, out, settings, name, logs)
        note(f"Submitted the array {name}. Its logs are in {logs}.")
        with progress("Shards", len(parts)) as advance:
            done = 0
            while _in_queue(name):
                time.sleep(_POLL_SECONDS)
                advance((now := len(names & receipt_names(out))) - done)
                done = now
    except KeyboardInterrupt:
        subprocess.run(["scancel", "--name", name], check=False)
        raise
    (out / _MARKER).unlink()
    if missing := names - receipt_names(out):
        raise CfiError(
            f"The array ended with {len(missing)} of {len(parts)} shards unmade. See why in "
            f"{logs}, then run the same command again."
        )


def _submit(parts: Sequence[Part], out: Path, settings: Settings, name: str, logs: Path) -> None:
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    slurm = settings.slurm
    tasks = min(slurm.tasks, len(parts))
    executor = SlurmExecutor(logs, max_num_timeout=_REQUEUES)
    executor.update_parameters(
        job_name=name,
        partition=slurm.partition,
        account=slurm.account,
        time=slurm.minutes,
        cpus_per_task=slurm.cpus,
        mem=f"{round(1024 * slurm.memory_gb)}M",
        gres="gpu:1" if slurm.gpu else None,
        array_parallelism=tasks,
        additional_parameters={"requeue": True} | {k: v for k, v in slurm.options.items() if v},
    )
    try:
        executor.map_array(_Task(out, settings), [parts[i::tasks] for i in range(tasks)])
    except (FailedJobError, FailedSubmissionError) as error:
        cause = " ".join(str(error).split())
        raise CfiError(f"Slurm refused the array ({cause}). Check the slurm settings.") from None


def _in_queue(name: str) -> bool:
    """A controller that does not answer is asked again, as the array may well be running."""
    unfiltered = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    command = ["squeue", "--all", "--noheader", "--name", name]
    found = subprocess.run(command, capture_output=True, text=True, env=unfiltered)
    if found.returncode:
        note(found.stderr.strip())
    return bool(found.returncode or found.stdout.strip())
