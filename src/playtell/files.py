"""Write results so that a failed or interrupted run leaves the earlier ones as they were."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from playtell.errors import InputError

PathLike = str | os.PathLike[str]
SUMMARY_FILE = "summary.json"


class _Summary(msgspec.Struct):
    outputs: list[str]


def earlier_outputs(folder: Path) -> set[str]:
    """The names of the files that a scan has written into the folder, as its summary lists them."""
    try:
        return set(msgspec.json.decode((folder / SUMMARY_FILE).read_bytes(), type=_Summary).outputs)
    except (OSError, msgspec.DecodeError, RecursionError, UnicodeError):
        return set()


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
        with tempfile.TemporaryDirectory(prefix=".playtell-", dir=target) as scratch:
            yield Path(scratch)
            for path in sorted(Path(scratch).iterdir()):
                path.replace(target / path.name)
    except (PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise InputError(f"Cannot write to {error.filename2 or target}: {error.strerror}.") from error


@contextmanager
def staged_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once it is written."""
    target = Path(path)
    with staged_folder(target.parent) as scratch:
        yield scratch / target.name
