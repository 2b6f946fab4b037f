"""Write results so that a failed or interrupted run leaves the earlier ones as they were."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playtell.errors import InputError

PathLike = str | os.PathLike[str]


def refuse_to_replace(target: PathLike | None, inputs: Iterable[object]) -> None:
    paths = (Path(item).resolve() for item in inputs if isinstance(item, str | os.PathLike))
    if target is not None and Path(target).exists() and Path(target).resolve() in paths:
        raise InputError(f"{target} is one of the inputs: choose another --out.")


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
