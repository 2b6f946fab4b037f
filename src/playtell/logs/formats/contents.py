"""A file's bytes and text, unpacked within the limits."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.settings import SETTINGS_FILE, setting_for
from playtell.logs.sheets import PROBLEM, File
from playtell.memo import cached_property
from playtell.prose import listed

Unpacker = Callable[[IO[bytes]], Any]

_HEAD_BYTES = 256 * 1024
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_START_BYTES = 16
_STRAY = "\ufdd0"
"""Stands for bytes that are no text. The usual replacement character would not do: players' messages hold it too."""
_MOST_STRAY_SHARE = 0.01
_FENCE = re.compile(r'("[^"]*")|^[ \t]*`{3,}[\w+-]*[ \t]*(?=\r?$)', re.MULTILINE)
"""Markdown's, around what was copied from a chat or a web page. One in a quoted value is a player's text."""

codecs.register_error("playtell", lambda error: (_STRAY, getattr(error, "end", 0)))


class EncodingError(InputError):
    """No encoding is suggested, since those that people would try decode any bytes into some text or other."""

    def __init__(self, file: File, codec: str, line: int) -> None:
        self.file, self.codec = file, codec.removesuffix("-sig").upper()
        self.fault = f"{file.path} is not {self.codec} text (line {line:,})"
        super().__init__(f"{self.fault}: save it as UTF-8, or give the encoding that it was saved in with --encoding.")


def _open_zstd(stream: IO[bytes]) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(stream, "zstd")


_POLARS_UNPACKS: dict[bytes, Unpacker] = {b"\x1f\x8b": gzip.open, b"\x28\xb5\x2f\xfd": _open_zstd}
_UNPACKERS: dict[bytes, Unpacker] = _POLARS_UNPACKS | {b"\xfd7zXZ\x00": lzma.open, b"BZh": bz2.open}


class Contents:
    def __init__(self, file: File) -> None:
        self.file = file
        with self._stored() as stream:
            self.start = stream.read(_START_BYTES)
            self.size = stream.seek(0, io.SEEK_END)
        self.unpacked_size = self.size
        """Of a packed file, known once `scannable` has gone through it."""
        self._packing = next((magic for magic in _UNPACKERS if self.start.startswith(magic)), None)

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
        return self._unfenced(self._decoded_head)

    @cached_property
    def _decoded_head(self) -> str:
        return self.head.decode(self.codec, "playtell")

    @cached_property
    def _fenced(self) -> bool:
        # The head of a longer file may end inside a quoted value.
        text = self._decoded_head if len(self.head) < _HEAD_BYTES else self._decoded_head.partition('"')[0]
        return "```" in text and _FENCE.sub(r"\1", text) != text

    def _unfenced(self, text: str) -> str:
        return _FENCE.sub(r"\1", text) if self._fenced else text

    @property
    def packed(self) -> bool:
        return self._packing is not None

    def scannable(self) -> bool:
        """Whether Polars can read this text where it lies. Polars has no limits, so they are checked here."""
        plain = self.codec in ("utf-8", "utf-8-sig") and self._packing in (None, *_POLARS_UNPACKS)
        # The head's last character may be cut in two.
        if self.file.data is not None or not plain or self._fenced or _STRAY in self.head_text[:-1]:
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
        """Stray bytes are left for `with_stray_bytes_marked`. Text in another encoding is refused."""
        text = self._unfenced(self.whole(lines).decode(self.codec, "playtell"))
        if text.count(_STRAY) > 1:
            every = text.split("\n")
            spoilt = [number for number, line in enumerate(every, 1) if _STRAY in line]
            sound = sum(not line.isascii() for line in every) - len(spoilt)
            if len(spoilt) > max(sound, _MOST_STRAY_SHARE * len(every), min(2, len(every) / 10)):
                raise EncodingError(self.file, self.codec, spoilt[0])
        return text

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


def with_stray_bytes_marked(rows: pl.DataFrame) -> pl.DataFrame:
    spoilt = pl.any_horizontal(False, pl.col(pl.String).str.contains(_STRAY, literal=True))
    why = pl.when(spoilt).then(pl.lit("a byte that is no text in this encoding (see --encoding)"))
    return rows.with_columns(pl.coalesce(why, PROBLEM if PROBLEM in rows.columns else None).alias(PROBLEM))


def check_encodings(decoded: Sequence[Contents], undecoded: Sequence[EncodingError]) -> None:
    """Where files differ in encoding, one `--encoding` would garble some of them without any error."""
    beyond_ascii = [each for each in decoded if not each.head.isascii()]
    if undecoded:
        if not beyond_ascii:
            raise undecoded[0]
        first, others = undecoded[0], [error.file.path for error in undecoded[1:]]
        raise InputError(
            f"{first.fault}{f', nor is {listed(others, width=None)}' if others else ''}, but "
            f"{beyond_ascii[0].file.path} is: for each, give the encoding that it was saved in, by a line in "
            f"{SETTINGS_FILE} such as {setting_for(Path(first.file.path).name, 'encoding', 'NAME')}"
        )
    legacy = [each for each in decoded if not each.codec.startswith("utf")]
    unicode = [
        each for each in legacy if not each.head.isascii() and _STRAY not in each.head.decode("utf-8", "playtell")[:-1]
    ]
    if unicode and len(unicode) < len(legacy):
        names = listed([each.file.path for each in unicode], width=None)
        raise InputError(
            f"These files are UTF-8, and not {unicode[0].codec} like the others: {names}. Leave out --encoding, "
            f"and put encoding = '{unicode[0].codec}' in {SETTINGS_FILE}, with a line for each such as "
            f"{setting_for(Path(unicode[0].file.path).name, 'encoding', 'utf-8')}"
        )
