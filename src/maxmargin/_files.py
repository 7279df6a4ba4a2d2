"""Writes files so that a failure loses nothing."""

import errno
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from maxmargin._types import PathLike

_MOST_LINKS = 40


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    target, descriptor = Path(path).resolve(), _descriptor(Path(path))
    if descriptor is not None or (target.exists() and not target.is_file()):
        # A stream can't be replaced. To open one of our own again would empty the file behind it.
        with (
            Path(path).open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
        ) as stream:
            yield stream
        return
    require_writable(path)
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with _removed_on_termination(draft):
            with draft.open("xb") as file:
                if target.exists():  # A private file's content must never be open to others.
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def require_writable(path: PathLike) -> None:
    """To replace a file takes only its folder's leave, but one that is read-only must stay."""
    if Path(path).exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))


def _descriptor(path: Path) -> int | None:
    """Return the open descriptor that a path such as /dev/stdout names, if it names one."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def _removed_on_termination(draft: Path) -> Iterator[None]:
    """By default SIGTERM runs no `finally`. A program's own handler is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return

    def terminate(*_: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
