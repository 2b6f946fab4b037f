import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playtell.signals.events import run_offsets
from playtell.signals.shared import segments

NAN = np.nan
sizes = st.lists(st.integers(0, 40), max_size=8).map(lambda each: np.array(each, np.int64))


def test_statistics_skip_missing_values_and_empty_segments():
    values, offsets = np.array([1, NAN, 3, 5, NAN]), np.array([0, 3, 3, 4, 5])
    np.testing.assert_array_equal(segments.moments(values, offsets), [[2, NAN, 5, NAN], [1, NAN, 0, NAN]])
    np.testing.assert_array_equal(segments.quantiles(values, offsets, [0, 1]), [[1, NAN, 5, NAN], [3, NAN, 5, NAN]])
    np.testing.assert_array_equal(segments.sums(np.nan_to_num(values), offsets), [4, 0, 5, 0])
    shares = segments.root_shares(values, offsets, np.array([2])) ** 2
    np.testing.assert_allclose(shares, [[0.5, 0.5], [0, 0], [0, 1], [0, 0]], atol=1e-6)


def test_a_constant_is_uncorrelated_and_two_pairs_say_nothing():
    a, b = np.array([1, 2, 3, 7, 7, 7, 1, 2]), np.array([6, 4, 2, 1, 2, 3, 1, 2])
    np.testing.assert_allclose(segments.correlations(a, b, np.array([0, 3, 6, 8])), [-1, 0, NAN])


def test_interpolation_stays_within_each_segment():
    known, values = np.array([0, 1, 0, 0.5, 1]), np.array([0, 10, 100, 200, 0.0])
    found = segments.interpolate(
        np.array([0.5, 2, 0.25, 0.75]), np.array([0, 2, 4]), known, values, np.array([0, 2, 5])
    )
    assert found == pytest.approx([5, 10, 150, 100])


@given(sizes, st.integers(1, 12))
def test_pieces_cover_every_item_and_span_no_two_segments(sizes, size):
    offsets = segments.offsets_of(sizes)
    pieces = segments.cut(offsets, size)
    assert set(offsets) <= set(pieces)
    assert ((np.diff(pieces) > 0) & (np.diff(pieces) <= 1.5 * size)).all()


@given(sizes, st.integers(1, 12))
def test_spread_takes_distinct_items_up_to_the_cap(sizes, most):
    offsets = segments.offsets_of(sizes)
    chosen = segments.spread(offsets, most)
    assert (np.diff(chosen) > 0).all()
    assert np.diff(np.searchsorted(chosen, offsets)).tolist() == sizes.clip(max=most).tolist()


@pytest.mark.parametrize("names", [["a", "b", ""], ["a long name, number 1", "a long name, number 2"], ["", None]])
@pytest.mark.parametrize("shared", [True, False], ids=["text held once", "text held for each row"])
def test_runs_end_where_the_text_changes_however_it_is_held(names, shared):
    number = np.arange(30_000) // 700 % len(names)
    twice = pl.Series(names * 2)[number + np.arange(30_000) // 90 % 2 * len(names)]
    column = twice if shared else pl.Series(twice.to_list())
    rows = pl.concat([column[:100], column[100:]]).to_frame("name")
    assert run_offsets(rows, "name").tolist() == [*range(0, 30_000, 700), 30_000]
    assert run_offsets(rows.rechunk()[50:], "name").tolist() == [0, *range(650, 29_950, 700), 29_950]
    assert (run_offsets(rows[:0], "name").tolist(), run_offsets(rows[:1], "name").tolist()) == ([0], [0, 1])
