import io
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playtell import InputError, Model
from playtell.model import archive

PARTS = {"bots": {"bytes": bytes(range(256))}}


@dataclass
class Fitted:
    weights: np.ndarray
    learned: dict[str, Any]


def test_arrays_round_trip_exactly():
    fitted = Fitted(np.float32([[0.1, np.nan]]), {"edges": np.arange(3), "words": ["a"], "top": np.float32(2)})
    back = archive.typed(archive.read(archive.write({"part": fitted}), "m")[1]["part"], Fitted)
    np.testing.assert_array_equal(back.weights, fitted.weights, strict=True)
    assert back.learned["edges"].tolist() == [0, 1, 2]
    assert (back.learned["words"], back.learned["top"]) == (["a"], 2)


@given(st.data())
def test_a_changed_byte_is_noticed_or_harmless(data):
    damaged = bytearray(archive.write(PARTS))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        _, parts = archive.read(bytes(damaged), "m")
    except InputError:
        return
    assert parts == PARTS


def test_a_swapped_blob_fails_its_checksum():
    forged = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive.write(PARTS))) as old, zipfile.ZipFile(forged, "w") as new:
        new.writestr("manifest.json", old.read("manifest.json"))
        new.writestr("bots", b"other")
    with pytest.raises(InputError, match="damaged"):
        archive.read(forged.getvalue(), "m")


def test_a_cut_file_is_called_damaged():
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(archive.write(PARTS)[:-30])


def test_a_newer_file_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(archive, "FORMAT", 3)
        data = archive.write(PARTS)
    with pytest.raises(InputError, match="newer playtell"):
        Model.from_bytes(data)
