"""Keys, and what stands in for one: login links, console sessions and the collector's tokens.

Every secret is 256 random bits, so a plain digest is enough to store it.
"""

import base64
import hashlib
import hmac
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from playtell.service import audit
from playtell.service.errors import Forbidden, NotFound, Unauthorized
from playtell.service.store.database import Connection, Database, chunks, insert_one, recall, remember, storable
from playtell.service.store.schema import keys, passes, state

LIFETIMES = {"link": 24 * 3600, "session": 12 * 3600}
LONGEST_TOKEN_SECONDS = 3600
_SIGNING_SECRET = "signing secret"
_REVOKED = "tokens revoked "
_ACTORS = sa.select(keys.c.id, keys.c.name, keys.c.role).where(keys.c.revoked.is_(None))
_BY_DIGEST = _ACTORS.where(keys.c.digest == sa.bindparam("digest"))

Pass = Literal["link", "session"]


@dataclass(frozen=True)
class Actor:
    """The holder of a key."""

    id: int
    name: str
    role: str

    def may(self, *roles: str) -> bool:
        return self.role in (*roles, "admin")

    def check_labels(self, labels: Iterable[str | None]) -> None:
        """A game server's key lies on many machines. It may ban and lift bans, but vouch for nobody."""
        if not self.may("labeller") and (beyond := set(labels) - {"bot", "cheater", "banned", "unknown", None}):
            raise Forbidden(f"Only a key with the role labeller may post the label {min(map(str, beyond))}.")


class Visitor(msgspec.Struct, array_like=True):
    """What a collector's token says: whose events these are, and which key vouches for that until when.

    The collector reads the account, to know when a renewed token is somebody else's.
    """

    account: str
    session: str | None
    key_id: int
    issued: float
    expires: int


def create_key(connection: Connection, role: str, name: str | None = None) -> tuple[int, str]:
    """The new key's number and its secret, which cannot be recovered later."""
    secret = f"pt_{secrets.token_urlsafe()}"
    key_id = insert_one(
        connection, keys, name=storable(name or role), role=role, digest=_digest(secret), created=time.time()
    )
    audit.record(connection, "create key", None, detail=f"{key_id} ({role})")
    return key_id, secret


def revoke_key(connection: Connection, key_id: int) -> None:
    """Its sessions, links and collector tokens stop working with it."""
    if not connection.execute(keys.update().where(_in_force(key_id)).values(revoked=time.time())).rowcount:
        raise NotFound(f"There is no key {key_id} in force.")
    audit.record(connection, "revoke key", None, detail=str(key_id))


def list_keys(connection: Connection) -> list[Any]:
    return list(connection.execute(sa.select(keys.c.id, keys.c.role, keys.c.revoked, keys.c.name).order_by(keys.c.id)))


def holder_of_key(connection: Connection, secret: str) -> Actor:
    return _actor(connection, _BY_DIGEST, digest=_digest(secret))


def holder_of_pass(connection: Connection, kind: Pass, secret: str) -> Actor:
    valid = (passes.c.digest == _digest(secret)) & (passes.c.kind == kind) & (passes.c.expires > time.time())
    return _actor(connection, _ACTORS.where(keys.c.id == sa.select(passes.c.key_id).where(valid).scalar_subquery()))


def issue_pass(connection: Connection, kind: Pass, key_id: int) -> str:
    secret = secrets.token_urlsafe()
    expires = time.time() + LIFETIMES[kind]
    connection.execute(passes.insert().values(digest=_digest(secret), kind=kind, key_id=key_id, expires=expires))
    return secret


def end_pass(connection: Connection, secret: str) -> None:
    connection.execute(passes.delete().where((passes.c.digest == _digest(secret)) | (passes.c.expires < time.time())))


def first_start(db: Database) -> str | None:
    """Set up a new service, and return the secret of its admin's login link. Later starts return None."""
    with db.write() as connection:
        if recall(connection, _SIGNING_SECRET):
            return None
        remember(connection, _SIGNING_SECRET, secrets.token_urlsafe())
        return issue_pass(connection, "link", create_key(connection, "admin", "first admin")[0])


def sign_token(connection: Connection, visitor: Visitor) -> str:
    claim = base64.urlsafe_b64encode(msgspec.json.encode(visitor)).decode()
    return f"{claim}.{_signature(connection, claim)}"


def holder_of_token(connection: Connection, token: str) -> Visitor:
    claim, _, signature = token.partition(".")
    if not hmac.compare_digest(signature.encode(), _signature(connection, claim).encode()):
        raise Unauthorized("This is not a collector token.")
    visitor = msgspec.json.decode(base64.urlsafe_b64decode(claim), type=Visitor)
    if visitor.expires < time.time():
        raise Unauthorized("The collector token has expired.")
    _actor(connection, _ACTORS.where(keys.c.id == visitor.key_id))
    if visitor.issued <= recall(connection, _revocation_of(connection, visitor.account), 0):
        raise Forbidden("The account was erased after this token was issued.")
    return visitor


def revoke_tokens(connection: Connection, account: str) -> None:
    """End the collector tokens issued so far. What is kept is a keyed hash, until they would have expired."""
    remember(connection, _revocation_of(connection, account), time.time())


def forget_revocations(connection: Connection) -> None:
    revocations = connection.execute(sa.select(state).where(state.c.name.startswith(_REVOKED)))
    for names in chunks([name for name, at in revocations if at < time.time() - LONGEST_TOKEN_SECONDS]):
        connection.execute(state.delete().where(state.c.name.in_(names)))


def _revocation_of(connection: Connection, account: str) -> str:
    return _REVOKED + _signature(connection, _REVOKED + account)


def _actor(connection: Connection, query: sa.Executable, **parameters: Any) -> Actor:
    found = connection.execute(query, parameters).first()
    if found is None:
        raise Unauthorized("The credential is unknown, used up or revoked.")
    return Actor(*found)


def _in_force(key_id: int) -> sa.ColumnElement[bool]:
    return (keys.c.id == key_id) & keys.c.revoked.is_(None)


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def _signature(connection: Connection, claim: str) -> str:
    # The 2 is the claims' version: a token of another fails here, and its collector renews it.
    return hmac.new(recall(connection, _SIGNING_SECRET).encode(), f"2 {claim}".encode(), "sha256").hexdigest()
