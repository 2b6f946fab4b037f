"""From what a user passes to a job that scorers can work on."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import polars as pl

from playtell import progress
from playtell.errors import InputError, import_extra
from playtell.files import PathLike, check_writable, refuse_to_replace
from playtell.logs import Input, Labels, Logs, Reading, account_called, announce, read_labels, read_logs, unused_labels
from playtell.options import Options
from playtell.previous import Previous
from playtell.questions import QUESTIONS, pipeline
from playtell.runner import LocalRunner, Runner
from playtell.scorers import Job
from playtell.signals import Dataset

_NEARLY_EVERYONE = 0.95
_FEWEST_TO_DOUBT = 10
_ARGUMENTS = ("labels", "model", "history", "previous", "account", "out", "cluster")


@contextmanager
def open_job(
    logs: Sequence[Input],
    settings: Mapping[str, Any],
    *,
    labels: Input | None = None,
    history: Input | None = None,
    previous: Previous | None = None,
    cluster: str | None = None,
    out_folder: PathLike | None = None,
    out_file: PathLike | None = None,
    folders_are_sources: bool = False,
) -> Iterator[Job]:
    """Read the logs and open a runner for them. `settings` are fields of `Options` and of `Reading`."""
    options, reading = _split(settings)
    for folder in filter(None, (out_folder, out_file and Path(out_file).parent)):
        check_writable(folder)
    pipeline.register_plugins()
    pipeline.asked(options)
    given = None if labels is None else read_labels(labels, reading)
    with _runner(cluster) as runner:

        def read(inputs: Sequence[Input], scanned: Sequence[str] = (), how: Reading = reading) -> Logs:
            with progress.stage("Reading the logs"):
                return read_logs(inputs, how, runner.collect if cluster else pl.LazyFrame.collect, scanned)

        inputs = flat_inputs(logs)
        found = with_labels(read(inputs), given)
        if previous:
            today = found.labels or (Labels.of_nobody() if found.has_empty_labels else None)
            found = replace(found, labels=previous.carried_into(today))
        data = Dataset.of(found, runner)
        refuse_to_replace([out_file] if out_file else [], [file["path"] for file in data.logs.files])
        if given:
            check_labels(given, data)
        past = flat_inputs([history])
        # A history is meant to lie before the span.
        whole = replace(reading, since=None, until=None)
        earlier = Dataset(read(past, data.logs.paths, whole), runner, data.exempt) if past else None
        data.notes.extend(_history_notes(earlier.logs) if earlier else [])
        several = folders_are_sources and len(inputs) > 1 and all(_is_folder(item) for item in inputs)
        announce(data.logs.summary)
        if options.like is not None:
            options = replace(options, like=account_called(str(options.like), data.logs, data.accounts, data.names))
        yield Job(
            data,
            options,
            labels=data.logs.labels,
            history=earlier,
            sources=[Dataset(read([folder]), runner, data.exempt) for folder in inputs] if several else (),
        )


def check_option_names(given: Iterable[str], known: Collection[str], others: Collection[str] = ()) -> None:
    """`others` are the verb's own arguments, which are only ever misspelt here."""
    for name in sorted(set(given).difference(known)):
        close = get_close_matches(name, {*known, *others} - {name}, 1)
        advice = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(sorted(known))}."
        raise InputError(f"There is no option {name!r}: {advice}")


def _split(settings: Mapping[str, Any]) -> tuple[Options, Reading]:
    of_options, of_reading = ({each.name for each in fields(kind)} for kind in (Options, Reading))
    check_option_names(settings, of_options | of_reading, _ARGUMENTS)
    given = {name: value for name, value in settings.items() if value is not None}
    options = Options(**{name: given[name] for name in given.keys() & of_options})
    return options, Reading(**{name: given[name] for name in given.keys() & of_reading})


def with_labels(logs: Logs, given: Labels | None) -> Logs:
    """Labels that are given take the place of those among the logs, whose exempt accounts stay exempt."""
    if given is None:
        return logs if logs.labels else replace(logs, notes=[*logs.notes, *unused_labels(logs.tables)])
    files = [file for file in logs.files if file["table"] != "labels"] + given.files
    if logs.labels is None:
        return replace(logs, labels=given, files=files)
    exempt = logs.labels.rows.filter(label="exempt").join(given.rows, on="account", how="anti", maintain_order="left")
    read = {file["path"] for file in files}
    unused = [
        {"path": file["path"], "why": "--labels takes its place"} for file in logs.files if file["path"] not in read
    ]
    labels = replace(given, rows=pl.concat([given.rows, exempt]))
    return replace(logs, labels=labels, files=files, skipped=logs.skipped + unused)


def check_labels(labels: Labels, data: Dataset) -> None:
    """Refuse what is more likely the wrong file, or the wrong column of it, than meant."""
    for name in sorted(set(labels.settled["question"]).difference(QUESTIONS)):
        data.notes.append(f"The labels settle findings of {name!r}, which is none of {', '.join(QUESTIONS)}.")
    here = labels.rows.filter(pl.col("account").is_in(data.accounts.implode()))
    if here.is_empty():
        for account, name in data.names.filter(pl.col("name").is_in(labels.rows["account"].implode())).head(1).rows():
            raise InputError(
                f"The labels hold display names, which anyone can take: give IDs instead, such as {account} for {name}."
            )
        if len(labels.rows):
            data.notes.append("No account of the labels is in these logs, so nothing is learned from them.")
    elif here["banned"].all() and len(here) >= max(_NEARLY_EVERYONE * len(data.accounts), _FEWEST_TO_DOUBT):
        raise InputError(
            f"The labels ban {len(here):,} of the logs' {len(data.accounts):,} accounts: "
            "a file without a label column is taken for a ban list."
        )


def _history_notes(history: Logs) -> list[str]:
    read = ", ".join(f"{source.height:,} rows of {table}" for table, source in history.tables.items())
    skipped = [f"Skipped in the history: {file['path']}, as {file['why']}." for file in history.skipped]
    return [
        f"The history holds {read}.",
        *skipped,
        *(f"In the history: {note}" for note in (*history.lines.notes, *history.notes)),
    ]


def flat_inputs(items: Sequence[Input]) -> list[Input]:
    nested = (item if isinstance(item, list | tuple) else [item] for item in items if item is not None)
    return [each for item in nested for each in item]


def _is_folder(item: Input) -> bool:
    return isinstance(item, str | Path) and Path(item).is_dir()


def _runner(cluster: str | None) -> Runner:
    return import_extra("playtell.runner.cluster", "cluster").ClusterRunner(cluster) if cluster else LocalRunner()
