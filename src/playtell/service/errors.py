"""Refusals that are more than bad input, each with its HTTP status."""

from typing import ClassVar

from playtell.errors import InputError


class Refusal(InputError):
    status: ClassVar[int]


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Overloaded(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503
