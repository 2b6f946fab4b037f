"""Linear models: logistic regression, and ridge regression on hashed character n-grams."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.runner import in_threads

_BUCKET_BITS = 18
BUCKETS = 1 << _BUCKET_BITS
_NO_GRAM = np.uint64(1 << 47)
LONGEST_GRAM = 4
_RIDGE = 0.5
_STEPS, _RESIDUAL = 30, 0.01
_MOST_NEWTON_STEPS, _SETTLED = 50, 1e-12
_BYTES_A_BATCH = 1 << 17


def logistic(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, penalty: np.ndarray, least: np.ndarray | float = -np.inf
) -> np.ndarray:
    """The coefficients `b` of a logistic regression whose loss gains `b @ penalty @ b / 2`, none below its `least`.

    By projected Newton steps. Importing SciPy's optimisers takes longer than all of a scan's fits.
    """
    signed = np.ascontiguousarray(x.T) * (1 - 2.0 * y)

    def loss(b: np.ndarray) -> float:
        odds = b @ signed
        return float(weights @ (odds.clip(0) + np.log1p(np.exp(-np.abs(odds)))) + b @ penalty @ b / 2)

    b = np.maximum(np.zeros(len(signed)), least)
    lowest = loss(b)
    for _ in range(_MOST_NEWTON_STEPS):
        wrong = (1 + np.tanh(b @ signed / 2)) / 2
        slope, step = signed @ (weights * wrong) + penalty @ b, np.zeros(len(b))
        free = (b > least) | (slope < 0)
        curvature = (signed * (weights * wrong * (1 - wrong))) @ signed.T + penalty
        step[free] = np.linalg.lstsq(curvature[free][:, free], slope[free])[0]
        while slope @ step > _SETTLED * lowest and (lower := loss(np.maximum(b - step, least))) >= lowest:
            step /= 2
        if not slope @ step > _SETTLED * lowest:
            break
        b, lowest = np.maximum(b - step, least), lower
    return b


@dataclass(frozen=True)
class NgramModel:
    """What known bots say, where the trees see only how."""

    idf: np.ndarray
    """The inverse document frequency of each bucket."""
    weights: np.ndarray

    def times(self, factor: float) -> "NgramModel":
        return NgramModel(self.idf, (factor * self.weights).astype(np.float32))

    def score(self, documents: pl.Series) -> np.ndarray:
        size = max(1, _BYTES_A_BATCH * len(documents) // max(int(documents.str.len_bytes().sum()), 1))
        batches = (documents.slice(first, size) for first in range(0, len(documents), size))
        return np.concatenate([[], *in_threads(lambda batch: ngrams(batch, self.idf) @ self.weights, batches)])


def idf_of(documents: pl.Series) -> np.ndarray:
    seen = np.bincount(ngrams(documents, np.ones(BUCKETS, np.float32)).indices, minlength=BUCKETS)
    return (1 + np.log((1 + len(documents)) / (1 + seen))).astype(np.float32)


def ngrams(documents: pl.Series, idf: np.ndarray) -> Any:
    """A sparse row of unit length for each document."""
    from scipy.sparse import csr_array

    texts = documents.fill_null("").str.to_lowercase()
    ends = np.cumsum(texts.str.len_bytes().to_numpy(), dtype=np.int64)
    text = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
    buckets, starts = np.empty(len(text) * LONGEST_GRAM + 1, np.int32), np.zeros(len(ends) + 1, np.int32)
    values = np.empty(len(buckets), np.float32)
    _count(text, ends, np.array(idf), np.zeros(BUCKETS, np.uint16), values, buckets, starts)
    return csr_array((values[: starts[-1]], buckets[: starts[-1]], starts), shape=(len(documents), BUCKETS))


def ridge(rows: Any, is_bot: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Ridge regression on the rows' differences from their mean, so that a score's level carries no meaning."""
    from scipy.sparse.linalg import LinearOperator, cg

    root = np.sqrt(weights).astype(np.float32)
    mean = (weights.astype(np.float32) @ rows) / np.float32(weights.sum())

    def coefficients(dual: np.ndarray) -> np.ndarray:
        return (root * dual) @ rows - mean * (root @ dual)

    def gram(dual: np.ndarray) -> np.ndarray:
        own = coefficients(dual)
        return root * (rows @ own - mean @ own) + _RIDGE**2 * dual

    # In the dual, as there are far fewer documents than buckets.
    target = (root * (is_bot - np.average(is_bot, weights=weights))).astype(np.float32)
    system = LinearOperator((len(target), len(target)), gram, dtype=np.float32)
    return coefficients(cg(system, target, rtol=_RESIDUAL, maxiter=_STEPS)[0])


@kernel
def _count(
    text: np.ndarray,
    ends: np.ndarray,
    idf: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    buckets: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Indices are unsigned, which spares a check for wrapping around at each."""
    filled = at = 0
    for document in range(len(ends)):
        seen, hashes = 0, (_NO_GRAM, _NO_GRAM, _NO_GRAM, _NO_GRAM)
        while at < ends[document]:
            character = np.uint64(text[np.uint64(at)])
            at, seen = at + 1, seen + 1
            while at < ends[document] and text[np.uint64(at)] & 0xC0 == 0x80:  # the rest of a UTF-8 character
                character = character << np.uint64(8) | np.uint64(text[at])
                at += 1
            hashes = (
                _longer(_NO_GRAM, character),
                _longer(hashes[0], character),
                _longer(hashes[1], character),
                _longer(hashes[2], character),
            )
            for back in range(LONGEST_GRAM):
                if back < seen:
                    bucket = hashes[back] >> np.uint64(64 - _BUCKET_BITS)
                    buckets[np.uint64(filled)] = bucket
                    filled += counts[bucket] == 0
                    counts[bucket] += 1
        own, found, squares = values[starts[document] : filled], buckets[starts[document] : filled], 0.0
        for place in range(len(own)):
            bucket = np.uint64(found[place])
            own[place] = np.sqrt(np.sqrt(np.float32(counts[bucket]))) * idf[bucket]
            squares += own[place] * own[place]
            counts[bucket] = 0
        scale = np.float32(1 / np.sqrt(squares))
        for place in range(len(own)):
            own[place] *= scale
        starts[document + 1] = filled


@kernel
def _longer(gram: np.uint64, character: np.uint64) -> np.uint64:
    return ((gram >> np.uint64(7)) + character) * np.uint64(0x9E3779B97F4A7C15)
