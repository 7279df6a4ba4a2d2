"""The command line. It takes flags, calls a job, and prints."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings

from maxmargin._caller import NOTES
from maxmargin._cli.app import app
from maxmargin._cli.output import complain
from maxmargin.errors import _DeviceMemoryError


class _NotePrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain("note", record.getMessage())


def main() -> None:
    """Run a command. Failures become one message and an exit status, never a traceback."""
    warnings.showwarning = _warn
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # As in our files.
    NOTES.addHandler(printer := _NotePrinter())
    # Imports make many objects and little garbage. Looking for it took a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="maxmargin")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}. Check the path." if error.filename else error)
    except (ValueError, ImportError, _DeviceMemoryError) as error:
        _fail(error)
    except MemoryError as error:
        _fail(f"out of memory ({error}). Use fewer rows or features.")
    finally:
        NOTES.removeHandler(printer)


def _fail(message: object) -> None:
    complain("error", message)
    sys.exit(1)


def _warn(message: Warning | str, *_: object, **__: object) -> None:
    complain("warning", message)
