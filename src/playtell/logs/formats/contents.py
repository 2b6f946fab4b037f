"""A file's bytes and text, unpacked within the limits."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.sheets import File

Unpacker = Callable[[IO[bytes]], Any]

_HEAD_BYTES = 256 * 1024
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def _open_zstd(stream: IO[bytes]) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(stream, "zstd")


_POLARS_UNPACKS: dict[bytes, Unpacker] = {b"\x1f\x8b": gzip.open, b"\x28\xb5\x2f\xfd": _open_zstd}
_UNPACKERS: dict[bytes, Unpacker] = _POLARS_UNPACKS | {b"\xfd7zXZ\x00": lzma.open, b"BZh": bz2.open}


class Contents:
    def __init__(self, file: File) -> None:
        self.file = file
        with self._stored() as stream:
            start = stream.read(max(map(len, _UNPACKERS)))
            self.size = stream.seek(0, io.SEEK_END)
        self.unpacked_size = self.size
        """Of a packed file, known once `scannable` has gone through it."""
        self._packing = next((magic for magic in _UNPACKERS if start.startswith(magic)), None)

    @cached_property
    def head(self) -> bytes:
        with self._unpacked() as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def codec(self) -> str:
        marked = next((codec for mark, codec in _MARKS.items() if self.head.startswith(mark)), None)
        return marked or codecs.lookup(self.file.reading.encoding or "utf-8").name

    @cached_property
    def head_text(self) -> str:
        """Enough to tell the format by. Wrong bytes are refused later, if the file is read at all."""
        return self.head.decode(self.codec, "replace")

    @property
    def packed(self) -> bool:
        return self._packing is not None

    def scannable(self) -> bool:
        """Whether Polars can read this text where it lies. Polars has no limits, so they are checked here."""
        plain = self.codec in ("utf-8", "utf-8-sig") and self._packing in (None, *_POLARS_UNPACKS)
        if self.file.data is not None or not plain:
            return False
        if self.packed or self.size > limits.LINE_BYTES:
            self.unpacked_size = sum(map(len, self._blocks(lines=True)))
        return True

    def whole(self, lines: bool = False) -> bytes:
        limits.check_whole(self.file.path, self.size)
        data = io.BytesIO()
        for block in self._blocks(lines):
            data.write(block)
            limits.check_whole(self.file.path, data.tell())
        return data.getvalue()

    def text(self, lines: bool = True) -> str:
        data = self.whole(lines)
        try:
            return data.decode(self.codec)
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            other = "latin-1" if self.codec == "cp1252" else "cp1252"
            raise InputError(
                f"{self.file.path} is not {self.codec.removesuffix('-sig').upper()} text (line {line:,}): "
                f"name its encoding, as in --encoding {other}."
            ) from error

    def _blocks(self, lines: bool) -> Iterator[bytes]:
        total = unbroken = 0
        with self._unpacked() as stream:
            while block := stream.read(limits.MEGABYTE):
                total += len(block)
                limits.check_unpacked(self.file.path, self.size, total)
                if lines:
                    end = block.rfind(b"\n" if b"\n" in block else b"\r")
                    unbroken = len(block) - end if end >= 0 else unbroken + len(block)
                    limits.check_line(self.file.path, unbroken)
                yield block

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        with self._stored() as stream:
            yield _UNPACKERS[self._packing](stream) if self._packing else stream

    @contextmanager
    def _stored(self) -> Iterator[IO[bytes]]:
        try:
            with Path(self.file.path).open("rb") if self.file.data is None else io.BytesIO(self.file.data) as stream:
                yield stream
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            why = getattr(error, "strerror", None) or "it is damaged or cut short"
            raise InputError(f"Cannot read {self.file.path}: {why}.") from error
