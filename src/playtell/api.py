"""The verbs. The command line and the service are thin shells around them.

Logs are paths, globs, Polars, pandas or Arrow tables, or a mapping from table names to those. `settings` are the
command line's other options, with underscores: `only`, `method`, `false_alarms`, `families`, `encoding` and so on.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from pkgutil import resolve_name
from threading import Event
from typing import Any

import polars as pl

from playtell import progress
from playtell.errors import InputError
from playtell.evaluation import Comparison
from playtell.feature_table import check_feature_file, feature_table, write_feature_table
from playtell.files import PathLike
from playtell.findings import Findings
from playtell.jobs import check_option_names, flat_inputs, open_job
from playtell.logs import Input, Reading, account_called, convert_logs
from playtell.model import Model
from playtell.previous import Previous
from playtell.questions import pipeline
from playtell.report import check_evaluation_folder, check_scan_folder, write_evaluation, write_findings
from playtell.report.overview import what_was_read
from playtell.scorers import Job
from playtell.signals import Dataset

__all__ = ["Findings", "Model", "convert", "demo", "evaluate", "features", "scan", "send", "simulate", "train"]

_OF_READING = [each.name for each in fields(Reading)]


def scan(
    *logs: Input,
    labels: Input | None = None,
    model: Model | PathLike | None = None,
    history: Input | None = None,
    account: str | int | Sequence[str | int] | None = None,
    previous: PathLike | None = None,
    out: PathLike | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> Findings:
    """Ask every question that the logs can answer. With `out`, also write the report and the findings there.

    `logs` and `history` are paths, globs or data frames. `labels` may also be the banned IDs, in a list, set or series.
    The report holds the whole file of each `account`, given by ID or name, whatever its verdict.
    With an earlier scan's folder as `previous`, findings say whether they are `new`, and its marks and notes go on.
    `settings` are the command line's other options, such as `only="bots"` or `column={"account": "uid"}`.
    """
    trained = model if model is None or isinstance(model, Model) else Model.load(model)
    before = None if previous is None or _is_first_of_a_series(previous, out) else Previous.read(previous)
    given: dict[str, Any] = {"labels": labels, "history": history, "previous": before}
    with open_job(logs, settings, cluster=cluster, out_folder=out, **given) as job:
        if out is not None:
            asked = pipeline.chosen(job, trained.questions if trained else None)
            tables = [name for each in asked for name in (each.name, each.by_account) if name]
            check_scan_folder(out, tables, job.data.logs.paths)
        data, wanted = job.data, [account] if isinstance(account, str | int) else () if account is None else account
        whole = [account_called(str(each), data.logs, data.accounts, data.names) for each in wanted]
        whole += [] if job.options.like is None else [job.options.like]
        return _reported(answer(job, trained, before), out, list(dict.fromkeys(whole)))


def train(
    *logs: Input, labels: Input | None = None, out: PathLike | None = None, cluster: str | None = None, **settings: Any
) -> Model:
    """Learn a model for later scans. Several folders are several sources, which count equally."""
    with open_job(logs, settings, labels=labels, cluster=cluster, out_file=out, folders_are_sources=True) as job:
        model = fit(job)
    if out is not None:
        model.save(out)
    return model


def evaluate(
    *logs: Input, labels: Input | None = None, out: PathLike | None = None, cluster: str | None = None, **settings: Any
) -> list[Comparison]:
    """Measure playtell's method and the published ones on these logs. With `rules`, measure those instead."""
    if settings.get("rules") is not None and not settings.get("only"):
        settings["only"] = "rules"
    with open_job(logs, settings, labels=labels, cluster=cluster, out_folder=out) as job:
        evaluations = {each.name: each.evaluation for each in pipeline.chosen(job) if each.evaluation}
        if out is not None:
            check_evaluation_folder(out, evaluations)
        comparisons = [table for each in evaluations.values() for table in resolve_name(each)(job)]
        heights = {name: source.height for name, source in job.data.logs.tables.items()}
        read = what_was_read(heights, job.data.logs.files)
    if not comparisons:
        raise InputError("There is nothing to measure: give --labels with known bots, or logs with more sessions.")
    if out is not None:
        write_evaluation(comparisons, out, read)
    return comparisons


def features(*logs: Input, out: PathLike | None = None, cluster: str | None = None, **settings: Any) -> pl.DataFrame:
    """Every feature of every account."""
    if out is not None:
        check_feature_file(out)
    with open_job(logs, settings, cluster=cluster, out_file=out) as job:
        table = feature_table(replace(job, data=Dataset(job.data.logs, job.data.runner)))
    if out is not None:
        write_feature_table(table, out)
    return table


def convert(*logs: Input, out: PathLike, **settings: Any) -> dict[str, int]:
    """Write any supported files as playtell's tables, in Parquet. Return the number of rows of each."""
    check_option_names(settings, _OF_READING, ["out"])
    with open_job(logs, settings, out_folder=out) as job:
        return convert_logs(job.data.logs, out)


def send(
    *logs: Input,
    url: str,
    labels: Input | None = None,
    key: str | None = None,
    follow: bool = False,
    wait: float | None = None,
    stop: Event | None = None,
    **settings: Any,
) -> dict[str, dict[str, int]]:
    """Put logs into the service at `url`. Return, by table, how many rows were `added`, `known` already and so on.

    `key` is PLAYTELL_KEY unless it is given. With `follow`, go on until `stop` is set or the program is interrupted.
    `wait` is the seconds for which a service that does not answer is waited for.
    """
    from playtell.sending.run import connect, send_logs

    check_option_names(settings, _OF_READING, ["url", "labels", "key", "follow", "wait"])
    reading = Reading(**{name: value for name, value in settings.items() if value is not None})
    pipeline.register_plugins()
    with closing(connect(url, wait, follow, stop)) as client:
        return send_logs(flat_inputs(logs), labels, reading, client, key, follow)


def simulate(out: PathLike, **world: Any) -> dict[str, int]:
    """Write simulated logs and their truth. Options: `accounts`, `tables`, `rows`, `sessions`, `days`, `seed`."""
    from playtell.simulation import World, write_world

    check_option_names(world, [each.name for each in fields(World)])
    if isinstance(world.get("tables"), str):
        world["tables"] = tuple(map(str.strip, world["tables"].split(",")))
    return write_world(World(**world), out)


def demo(out: PathLike = "playtell-demo") -> Findings:
    """Simulate a small world and scan it, knowing half of its bots and one person from ban lists."""
    logs = Path(out) / "logs"
    simulate(logs)
    with open_job([logs], {}, labels=[logs / "truth" / name for name in ("bans.csv", "evasion.csv")]) as job:
        findings = answer(job)
        return _reported(replace(findings, summary=findings.summary | {"simulated": True}), out)


def fit(job: Job) -> Model:
    return Model(pipeline.fit_all(job))


def answer(job: Job, model: Model | None = None, previous: Previous | None = None) -> Findings:
    """Its answers can draw their pictures, for as long as the job is open."""
    return Findings.of(job, list(pipeline.ask_all(job, model.questions if model else None)), previous)


def _is_first_of_a_series(previous: PathLike, out: PathLike | None) -> bool:
    """A nightly job is the same command on its first night."""
    return out is not None and Path(previous).resolve() == Path(out).resolve() and not any(Path(out).glob("*"))


def _reported(findings: Findings, out: PathLike | None, asked: Sequence[str] = ()) -> Findings:
    if out is not None:
        with progress.stage("Writing the report"):
            findings = write_findings(findings, out, asked)
    closed = {question: each.closed() for question, each in findings.answers.items()}
    return replace(findings, answers=closed, sources=())
