"""One archive of named, versioned, checksummed blobs. Nothing in it is executable."""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from typing import IO, Any, TypeVar

import msgspec
import numpy as np

from playtell.errors import InputError

FORMAT_VERSION = 1
MOST_BYTES = 1 << 30
_MANIFEST = "manifest.json"
_ARRAY = 1

Value = TypeVar("Value")


@dataclass(frozen=True)
class Blob:
    version: int
    data: bytes


class _Entry(msgspec.Struct):
    version: int
    sha256: str


class _Format(msgspec.Struct):
    playtell_model: int


class _Manifest(_Format):
    blobs: dict[str, _Entry]


def write(file: IO[bytes], blobs: dict[str, Blob]) -> None:
    entries = {name: _Entry(blob.version, hashlib.sha256(blob.data).hexdigest()) for name, blob in blobs.items()}
    manifest = msgspec.json.format(msgspec.json.encode(_Manifest(FORMAT_VERSION, entries)))
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in {_MANIFEST: manifest, **{name: blob.data for name, blob in blobs.items()}}.items():
            # A bare ZipInfo has a fixed date, so equal models are equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def read(file: IO[bytes], name: str) -> dict[str, Blob]:
    """The blobs of the archive called `name`, once every checksum holds."""
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{name} unpacks to more than the limit of 1 GiB for a model.")
            manifest = archive.read(_MANIFEST)
            if msgspec.json.decode(manifest, type=_Format).playtell_model > FORMAT_VERSION:
                raise newer_error(name)
            entries = msgspec.json.decode(manifest, type=_Manifest).blobs
            blobs = {part: Blob(entry.version, archive.read(part)) for part, entry in entries.items()}
    except InputError:
        raise
    except Exception as error:  # zipfile and zlib raise half a dozen unrelated types on damaged bytes
        raise damaged_error(name) from error
    if any(hashlib.sha256(blobs[part].data).hexdigest() != entry.sha256 for part, entry in entries.items()):
        raise damaged_error(name)
    return blobs


def damaged_error(name: str) -> InputError:
    return InputError(f"{name} is damaged or is not a playtell model: train it again.")


def newer_error(name: str) -> InputError:
    return InputError(f"{name} was written by a newer playtell: upgrade playtell to use it.")


def encode(value: object) -> bytes:
    """MessagePack of dataclasses, plain values and NumPy arrays."""
    return msgspec.msgpack.encode(value, enc_hook=_encode_numpy)


def decode(data: bytes, kind: type[Value]) -> Value:
    return msgspec.msgpack.decode(data, type=kind, ext_hook=_decode_array, dec_hook=lambda _, value: value)


def _encode_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise NotImplementedError(f"A model cannot hold a {type(value).__name__}.")
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, buffer.getvalue())


def _decode_array(_: int, data: memoryview) -> np.ndarray:
    return np.load(io.BytesIO(data), allow_pickle=False)
