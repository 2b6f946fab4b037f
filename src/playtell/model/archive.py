"""One archive of named, checksummed parts. Nothing in it is executable."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np

from playtell.errors import InputError

FORMAT = 2
MOST_BYTES = 1 << 30
_MANIFEST = "manifest.json"
_ARRAY = 1

Record = TypeVar("Record")


def write(parts: Mapping[str, object]) -> bytes:
    """Each part is MessagePack of dataclasses, plain values and NumPy arrays."""
    blobs = {name: msgspec.msgpack.encode(part, enc_hook=_encode_numpy) for name, part in parts.items()}
    listed = {name: {"sha256": hashlib.sha256(blob).hexdigest()} for name, blob in blobs.items()}
    manifest = msgspec.json.format(msgspec.json.encode({"playtell_model": FORMAT, "blobs": listed}))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in {_MANIFEST: manifest, **blobs}.items():
            # A bare ZipInfo has a fixed date, so equal models are equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def read(data: bytes, name: str) -> tuple[int, dict[str, Any]]:
    """The format of the archive called `name` and its parts as plain data, once every checksum holds."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{name} unpacks to more than the limit of 1 GiB for a model.")
            manifest = msgspec.json.decode(archive.read(_MANIFEST))
            if manifest["playtell_model"] > FORMAT:
                raise newer_error(name)
            blobs = {part: archive.read(part) for part in manifest["blobs"]}
        if any(hashlib.sha256(blob).hexdigest() != manifest["blobs"][part]["sha256"] for part, blob in blobs.items()):
            raise damaged_error(name)
        return manifest["playtell_model"], {
            part: msgspec.msgpack.decode(blob, ext_hook=_decode_array) for part, blob in blobs.items()
        }
    except InputError:
        raise
    except Exception as error:  # zipfile and zlib raise half a dozen unrelated types on damaged bytes
        raise damaged_error(name) from error


def typed(plain: object, kind: type[Record]) -> Record:
    return msgspec.convert(plain, kind, dec_hook=lambda _, value: value)


def damaged_error(name: str) -> InputError:
    return InputError(f"{name} is damaged or is not a playtell model: train it again.")


def newer_error(name: str) -> InputError:
    return InputError(f"{name} was written by a newer playtell: upgrade playtell to use it.")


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
