"""How `generate` asks Slurm for an array."""

from dataclasses import field

from pydantic import StrictBool

from cfi.settings.section import Count, Natural, Positive, section


@section
class SlurmSettings:
    tasks: Natural = 0
    partition: str | None = None
    account: str | None = None
    minutes: Count = 240
    gpu: bool = True
    cpus: Count = 8
    memory_gb: Positive = 32.0
    logs: str = "slurm-logs"
    options: dict[str, str | StrictBool] = field(default_factory=dict)
