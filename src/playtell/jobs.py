"""From what a user passes to a job that detectors can work on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from playtell import progress
from playtell.detectors.base import Job
from playtell.errors import InputError, import_extra
from playtell.files import PathLike, refuse_to_replace
from playtell.logs import Input, Reading, read_labels, read_logs
from playtell.options import Options
from playtell.runner import LocalRunner, Runner
from playtell.signals import Dataset
from playtell.signals.registry import register_installed


@contextmanager
def open_job(
    logs: Sequence[Input],
    settings: Mapping[str, Any],
    *,
    labels: Input | None = None,
    history: Input | None = None,
    cluster: str | None = None,
    out_file: PathLike | None = None,
    folders_are_sources: bool = False,
) -> Iterator[Job]:
    """Read the logs and open a runner for them. `settings` are fields of `Options` and of `Reading`."""
    options, reading = _split(settings)
    register_installed()
    with _runner(cluster) as runner:

        def read(inputs: Sequence[Input]) -> Dataset:
            with progress.stage("Reading the logs"):
                return Dataset(read_logs(inputs, reading, runner.collect), runner)

        inputs = _listed(logs)
        data = read(inputs)
        refuse_to_replace(out_file, [*(file["path"] for file in data.logs.files), *_listed([labels])])
        several = folders_are_sources and len(inputs) > 1 and all(_is_folder(item) for item in inputs)
        yield Job(
            data,
            options,
            labels=data.logs.labels if labels is None else read_labels(_listed([labels]), reading),
            history=read(earlier) if (earlier := _listed([history])) else None,
            sources=[read([folder]) for folder in inputs] if several else (),
        )


def _split(settings: Mapping[str, Any]) -> tuple[Options, Reading]:
    of_options, of_reading = ({each.name for each in fields(kind)} for kind in (Options, Reading))
    if unknown := sorted(settings.keys() - of_options - of_reading):
        raise InputError(
            f"There is no option {unknown[0]!r}: choose from {', '.join(sorted(of_options | of_reading))}."
        )
    given = {name: value for name, value in settings.items() if value is not None}
    options = Options(**{name: given[name] for name in given.keys() & of_options})
    return options, Reading(**{name: given[name] for name in given.keys() & of_reading})


def _listed(items: Sequence[Input]) -> list[Input]:
    nested = (item if isinstance(item, list | tuple) else [item] for item in items if item is not None)
    return [each for item in nested for each in item]


def _is_folder(item: Input) -> bool:
    return isinstance(item, str | Path) and Path(item).is_dir()


def _runner(cluster: str | None) -> Runner:
    return import_extra("playtell.runner.cluster", "cluster").ClusterRunner(cluster) if cluster else LocalRunner()
