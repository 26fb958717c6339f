"""The ``hmmsym`` command: read the options, run one subcommand, and turn failures into a status."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from hmmsym.cli import commands, options
from hmmsym.errors import ConvergenceError, InputError, message_of

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return 0, or 1 for a failed result, or 2 for bad input."""
    if sys.stdout is None:
        commands.say("cannot write the output: standard output is closed; send it to a file")
        return 1
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would give a file or a pipe its local code page, which has no Greek.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except InputError as error:
        commands.say(message_of(error))
        return 2
    except ConvergenceError as error:
        commands.say(message_of(error))
        return 1
    except BrokenPipeError:
        _discard_output()
        return 141
    except OSError as error:
        _discard_output()
        commands.say(f"cannot write the output: {error.strerror}; send it somewhere else")
        return 1
    except KeyboardInterrupt:
        return 130


def _run(argv: Sequence[str]) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            args = options.parse(argv)
            status: int = getattr(commands, args.command)(args)
            return status
    finally:
        sys.stdout.flush()  # also after --help, so that a failure to write is met here


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    commands.say("warning: " + (message if isinstance(message, str) else message_of(message)))


def _discard_output() -> None:
    """Python flushes once more as it exits, and would complain then."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
