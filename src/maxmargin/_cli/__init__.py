"""The command line. `app` declares the commands, and each one's module does its work."""

import atexit
import gc
import os
import sys
import warnings

from maxmargin._cli.app import app
from maxmargin._terminal import printable

# A solver's advice names parameters, which a command's user knows as flags.
_ADVICE = {
    "reached max_iter": "reached its limit",
    "Raise max_iter,": "Try --scale, raise --epochs (for sgd),",
    "max_time": "--max-time",
    "oosen tol": "oosen --tol",
    "Scale the features,": "Try --scale,",
}


def main() -> None:
    """Run a command. Failures become one message and an exit status, never a traceback."""
    warnings.showwarning = _warn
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
    except MemoryError as error:
        _fail(f"out of memory ({error}). Use fewer rows or features.")
    except (ValueError, ImportError) as error:
        _fail(error)


def _fail(message: object) -> None:
    _complain("error", message)
    sys.exit(1)


def _warn(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    text = str(message)
    if category.__name__ == "ConvergenceWarning":
        for parameter, flag in _ADVICE.items():
            text = text.replace(parameter, flag)
    _complain("warning", text)


def _complain(kind: str, message: object) -> None:
    print(f"{kind}: " + "\n".join(map(printable, str(message).split("\n"))), file=sys.stderr)
