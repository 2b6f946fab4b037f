"""Everything that `train` learned, and its place in a model file."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from playtell.errors import InputError
from playtell.files import PathLike, staged_file
from playtell.model import archive
from playtell.options import DEFAULT_METHOD
from playtell.questions import QUESTIONS
from playtell.questions.pipeline import QuestionModel, register_plugins, scorers_of


@dataclass(frozen=True, repr=False)
class Model:
    questions: dict[str, QuestionModel]

    def __repr__(self) -> str:
        return f"Model({', '.join(self.questions)}; version {self.version})"

    def to_bytes(self) -> bytes:
        return archive.write(self.questions)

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
        register_plugins()
        try:
            version, parts = archive.read(data, name)
            if version < archive.FORMAT:
                from playtell.model.migrations import from_format_1

                parts = from_format_1(parts)
            return cls({question: _typed(question, part, name) for question, part in parts.items()})
        except (msgspec.MsgspecError, ValueError, LookupError, TypeError) as error:
            raise archive.damaged_error(name) from error


def _typed(question: str, plain: object, name: str) -> QuestionModel:
    model = archive.typed(plain, QuestionModel)
    if question not in QUESTIONS or model.method not in (DEFAULT_METHOD, *QUESTIONS[question].published):
        raise InputError(
            f"{name} answers {question} by a method that is not installed here: upgrade playtell, or add it."
        )
    kinds = {scorer.name: scorer.record for scorer in scorers_of(QUESTIONS[question], model.method)}
    if model.scorers.keys() - kinds:
        raise archive.newer_error(name)
    return replace(
        model, scorers={scorer: archive.typed(record, kinds[scorer]) for scorer, record in model.scorers.items()}
    )
