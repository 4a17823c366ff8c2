"""The `cfi` program."""

import errno
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from cfi import __version__
from cfi.base.errors import CfiError
from cfi.base.places import raised_by_storage
from cfi.cli import making, using

# Plain help text: rich's takes longer to import than all the rest.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (making.demo, making.generate, making.train, using.evaluate, using.predict):
    app.command()(_command)
for _other in (making.calibrate, making.grid, using.inspect):
    app.command()(_other)
app.command("list")(using.list_names)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Tell AI-generated video from real video, also from unseen generators.

    \b
    Start with `cfi demo`. Then, on your own footage:
      cfi generate footage/ --out out/shards --preset small
      cfi train out/shards --out out/run --preset small
      cfi evaluate out/run benchmark/ --out out/report
      cfi predict out/run clip.mp4
    """
    if context.invoked_subcommand is None:
        print(f"cfi {__version__}" if version else context.get_help())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ:
        sys.stdout = io.StringIO()  # under torchrun, the first process gives the results
    try:
        sys.exit(app(arguments, prog_name="cfi", standalone_mode=False) or 0)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "cfi"
        _fail(f"{error.format_message().rstrip('.')}. See `{command} --help`.", status=2)
    except (CfiError, FloatingPointError) as error:
        _fail(str(error))
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = "Free some space" if full else "Check the path and its permissions"
        _fail(f"{error}. {advice}, then run the same command again.")
    except Exception as error:
        # Only CUDA's failure has a class of its own.
        if re.search("MemoryError|out of memory|can't allocate memory", repr(error)):
            _fail(
                "Out of memory. Lower train.chunk, train.cache_gb, vae.batch_size or vae.memory_gb."
            )
        if raised_by_storage(error):
            _fail(f"Object storage failed ({type(error).__name__}). Run the same command again.")
        raise


def _fail(message: str, *, status: int = 1) -> NoReturn:
    print(f"Error: {' '.join(message.splitlines())}", file=sys.stderr, flush=True)
    if "TORCHELASTIC_RUN_ID" in os.environ:  # a clean exit could wait for the other processes
        os._exit(status)
    sys.exit(status)
