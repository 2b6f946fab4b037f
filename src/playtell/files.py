"""Write results so that a failed or interrupted run leaves the earlier ones as they were."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from playtell.errors import InputError
from playtell.scratch import ScratchFolder

PathLike = str | os.PathLike[str]
SUMMARY_FILE = "summary.json"


class _Summary(msgspec.Struct):
    outputs: list[str]
    checksums: dict[str, str] = {}


def _summary_in(folder: Path) -> _Summary:
    try:
        return msgspec.json.decode((folder / SUMMARY_FILE).read_bytes(), type=_Summary)
    except (OSError, msgspec.DecodeError, RecursionError, UnicodeError):
        return _Summary([])


def earlier_outputs(folder: Path) -> set[str]:
    """The names of the files that a scan has written into the folder, as its summary lists them."""
    return set(_summary_in(folder).outputs)


def is_scan_output(path: Path) -> bool:
    """Whether the file is as a scan left it. A summary of version 0.1.0 has only the names."""
    summary = _summary_in(path.parent)
    if path.name not in summary.outputs or not path.is_file():
        return False
    return path.name not in summary.checksums or summary.checksums[path.name] == checksum(path)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def refuse_foreign(targets: Iterable[Path], is_ours: Callable[[Path], bool]) -> None:
    """For files whose names playtell chooses: somebody's own may have the same."""
    for target in targets:
        if target.exists() and not (target.is_file() and is_ours(target)):
            raise InputError(
                f"{target} was not written by playtell, or has been changed since: move it, or choose another --out."
            )


def refuse_to_replace(targets: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    existing = [target for target in targets if Path(target).is_file()]
    for path in filter(os.path.isfile, inputs if existing else ()):
        for target in filter(Path(path).samefile, existing):
            raise InputError(f"{target} is one of the inputs: choose another --out.")


def check_writable(folder: PathLike) -> None:
    """Refuse before the work, and not after it."""
    path = Path(folder).absolute()
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))  # noqa: PTH110 (never raises)
    if not nearest.is_dir():
        raise InputError(f"Cannot write into {folder}: {nearest} is a file, not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write into {folder}: permission denied, so choose another --out.")


@contextmanager
def staged_folder(folder: PathLike) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once all are written. Other files there are kept."""
    target = Path(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
        with ScratchFolder(target) as scratch:
            yield scratch
            try:
                _move(scratch, target)
            finally:
                _move(scratch, target)  # The rest, after Ctrl+C: some new files beside old ones would be neither run's.
    except (PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise InputError(f"Cannot write to {error.filename2 or target}: {error.strerror}.") from error
    except OSError as error:
        raise OSError(f"Could not finish writing to {target}: {error}.") from error


def _move(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir()):
        path.replace(target / path.name)


@contextmanager
def staged_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once it is written."""
    target = Path(path)
    with staged_folder(target.parent) as scratch:
        yield scratch / target.name
