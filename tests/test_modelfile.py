import io
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playtell import InputError, Model, modelfile

BLOBS = {"bots/default": modelfile.Blob(1, bytes(range(256)))}


def archive(blobs):
    buffer = io.BytesIO()
    modelfile.write(buffer, blobs)
    return buffer.getvalue()


@dataclass
class Fitted:
    weights: np.ndarray
    learned: dict[str, Any]


def test_arrays_round_trip_exactly():
    fitted = Fitted(np.float32([[0.1, np.nan]]), {"edges": np.arange(3), "words": ["a"], "top": np.float32(2)})
    back = modelfile.decode(modelfile.encode(fitted), Fitted)
    np.testing.assert_array_equal(back.weights, fitted.weights, strict=True)
    assert back.learned["edges"].tolist() == [0, 1, 2]
    assert (back.learned["words"], back.learned["top"]) == (["a"], 2)


@given(st.data())
def test_a_changed_byte_is_noticed_or_harmless(data):
    damaged = bytearray(archive(BLOBS))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        blobs = modelfile.read(io.BytesIO(damaged), "m")
    except InputError:
        return
    assert blobs == BLOBS


def test_a_swapped_blob_fails_its_checksum():
    forged = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive(BLOBS))) as old, zipfile.ZipFile(forged, "w") as new:
        new.writestr("manifest.json", old.read("manifest.json"))
        new.writestr("bots/default", b"other")
    with pytest.raises(InputError, match="damaged"):
        modelfile.read(forged, "m")


def test_a_cut_file_is_called_damaged():
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(archive(BLOBS)[:-30])


def test_a_newer_file_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(modelfile, "FORMAT_VERSION", 2)
        data = archive(BLOBS)
    with pytest.raises(InputError, match="newer playtell"):
        Model.from_bytes(data)
