"""Picks the command, and turns every fault that a user can mend into one line and an exit status."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

import typer

from tile_segment.cli import learning, meshing, segmenting, viewing
from tile_segment.cli.status import status
from tile_segment.errors import TileSegmentError
from tile_segment.pipeline.execution.allocator import share_freed_memory

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": segmenting.demo,
    "status": status,
    "mesh": meshing.mesh,
    "view": viewing.view,
    "evaluate": learning.evaluate,
    "simulate": learning.simulate,
    "train": learning.train,
}


def main() -> NoReturn:
    # Imports make many objects and little garbage. Searching them, then and at exit, is a seventh of a small run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on the cores that our tasks need
    share_freed_memory()
    arguments, name = sys.argv[1:] or ["--help"], "tile-segment"
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    help_flags = {"help_option_names": ["-h", "--help"]}
    if arguments[0] in COMMANDS:
        app.command(context_settings=help_flags)(COMMANDS[arguments[0]])
        name = f"{name} {arguments.pop(0)}"
    else:
        lines = [f"  {word:10}{(command.__doc__ or '').splitlines()[0]}" for word, command in COMMANDS.items()]
        epilog = "\n".join(["\b", "Other commands, each with its own --help:", *lines])
        app.command(context_settings=help_flags, epilog=epilog)(segmenting.segment)
    command = typer.main.get_command(app)
    try:
        with _stopping_on_signals(), command.make_context(name, arguments) as context:
            command.invoke(context)
    except typer.Exit as done:
        sys.exit(done.exit_code)
    except typer.TyperException as error:
        _fail(f"{error.format_message().rstrip('.')}. See {name} --help.", 2)
    except TileSegmentError as error:
        _fail(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}. Once that is mended, the same command continues.")
    except MemoryError:
        _fail("Out of memory. Set a lower --memory-limit, or fewer --workers.")
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
        _fail("Compiled kernels need a folder, and neither ours nor your home is writable. Set NUMBA_CACHE_DIR to one.")
    sys.exit(0)


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the command. A library that is cut short may raise anything on the way out."""
    received = []

    def stop(number: int, frame: FrameType | None) -> NoReturn:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        yield
    except BaseException:
        if not received:
            raise
        print("Interrupted. The same command continues the work.", file=sys.stderr, flush=True)
        os._exit(128 + received[0])  # kernels cannot be interrupted, and nothing is lost by not waiting for them


def _fail(message: str, exit_status: int = 1) -> NoReturn:
    print("Error:", *message.splitlines(), file=sys.stderr)
    sys.exit(exit_status)
