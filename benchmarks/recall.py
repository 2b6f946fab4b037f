"""python -m benchmarks.recall [SIZE]: what the index finds among many accounts, beside exact search on a sample."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cases import CROWDS, crowd
from benchmarks.inputs import Inputs
from playtell.jobs import open_job
from playtell.learning.neighbours import NEIGHBOURS
from playtell.scorers.identity.aliases import Aliases, Links
from playtell.scorers.identity.embeddings import embeddings_of
from playtell.scorers.identity.pairs import search_space

PAIRS = 3000


def compare(links: Links, truth: Path) -> str:
    """A pair is found if either of its accounts has the other among its neighbours."""
    owners = pl.read_csv(truth / "owners.csv", infer_schema=False)
    owners = links.accounts.to_frame("account").with_row_index("a").join(owners, on="account")
    pairs = owners.join(owners.select("owner", b="a"), on="owner").filter(pl.col("a") < pl.col("b"))
    ends = pairs.select("a", "b").sort("a", "b").sample(min(PAIRS, pairs.height), seed=0).to_numpy()
    vectors, exact = search_space(links.galleries)[0], []
    for rows in np.array_split(ends.ravel(), ends.size // 50):
        products = vectors[rows] @ vectors.T
        products[np.arange(len(rows)), rows] = -np.inf
        exact += [np.argpartition(row, -NEIGHBOURS)[-NEIGHBOURS:].copy() for row in products]
    expected, found = np.reshape(exact, (*ends.shape, -1)), links.around.others[ends]
    by_all, by_index = ((each == ends[:, ::-1, None]).any(axis=(1, 2)).mean() for each in (expected, found))
    neighbours = (expected[..., None] == found[..., None, :]).any(axis=-1).mean()
    return (
        f"Of {len(ends):,} true pairs, exact search finds {by_all:.2%} and the scan {by_index:.2%}. "
        f"The scan has {neighbours:.1%} of their accounts' {NEIGHBOURS} nearest."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="?", choices=CROWDS, default="million")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "playtell-benchmarks")
    arguments = parser.parse_args()
    logs, scorer = crowd(Inputs(arguments.work), arguments.size), Aliases()
    with open_job([logs], {"only": "aliases"}) as job:
        fitted = scorer.fit(job)
        links = scorer.links(fitted, job, {"actions": embeddings_of(job, job.data, "actions", fitted, job.data)})
        assert links
        print(compare(links, logs / "truth"))


if __name__ == "__main__":
    main()
