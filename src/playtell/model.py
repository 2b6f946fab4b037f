"""Everything that `train` learned, and its place in a model file."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from playtell import methods, modelfile
from playtell.detectors.base import Detector, Job
from playtell.errors import InputError
from playtell.files import PathLike, staged_file
from playtell.prose import enumerated


@dataclass(frozen=True)
class Trained:
    detector: Detector[Any]
    fitted: Any


@dataclass(frozen=True, repr=False)
class Model:
    questions: dict[str, Trained]

    def __repr__(self) -> str:
        return f"Model({', '.join(self.questions)}; version {self.version})"

    def chosen(self, job: Job) -> list[tuple[Detector[Any], Any]]:
        """The detector and what it learned, for each question that is asked and that the job's logs can answer."""
        asked = job.options.asked
        known = enumerated(self.questions)
        if missing := [question for question in asked if question not in self.questions]:
            raise InputError(f"The model was trained for {known}, not for {missing[0]}.")
        parts = [part for question, part in self.questions.items() if not asked or question in asked]
        if other := [part.detector.method for part in parts if job.options.method not in (None, part.detector.method)]:
            raise InputError(f"The model was trained with the method {other[0]}, not {job.options.method}.")
        able = [(part.detector, part.fitted) for part in parts if part.detector.signals(job.data)]
        if len(able) < (len(parts) if asked else 1):
            raise InputError(
                f"The model answers {known}, but not from these tables: {', '.join(job.data.logs.tables)}."
            )
        return able

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        blobs = {
            f"{question}/{part.detector.method}": modelfile.Blob(part.detector.version, modelfile.encode(part.fitted))
            for question, part in self.questions.items()
        }
        modelfile.write(buffer, blobs)
        return buffer.getvalue()

    @property
    def version(self) -> str:
        """A short digest that changes whenever the model does."""
        return hashlib.sha256(self.to_bytes()).hexdigest()[:12]

    def save(self, path: PathLike) -> None:
        with staged_file(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        try:
            return cls.from_bytes(Path(path).read_bytes(), str(path))
        except OSError as error:
            raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "The model") -> "Model":
        questions = {}
        for part, blob in modelfile.read(io.BytesIO(data), name).items():
            question, _, method = part.partition("/")
            if method not in methods.DETECTORS.get(question, {}):
                raise modelfile.newer_error(name)
            detector = methods.detector(question, method)
            if blob.version > detector.version:
                raise modelfile.newer_error(name)
            try:
                questions[question] = Trained(detector, modelfile.decode(blob.data, detector.fitted_type))
            except (msgspec.DecodeError, ValueError) as error:
                raise modelfile.damaged_error(name) from error
        return cls(questions)
