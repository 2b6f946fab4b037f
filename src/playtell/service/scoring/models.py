"""The models in the database, one of which is live."""

import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from playtell.service import audit
from playtell.service.errors import Conflict, NotFound
from playtell.service.scoring import want_refresh
from playtell.service.store.database import Connection, Database, insert_one, recall, remember
from playtell.service.store.schema import models

if TYPE_CHECKING:
    from playtell.model import Model

ORIGINS = {
    "file": "given with --model",
    "traffic": "fitted from the traffic, without labels",
    "decisions": "retrained on reviewers' decisions",
}
MOST_LISTED = 20
_GIVEN_VERSION = "given model"

_described = sa.select(*(column for column in models.c if column.name != "data"))
_promoted = _described.where(models.c.promoted.is_not(None)).order_by(models.c.promoted.desc())
_loaded: dict[str, "Model"] = {}


def live(connection: Connection) -> Any:
    """The live model's row without its data, or None."""
    return connection.execute(_promoted.limit(1)).first()


def previous(connection: Connection) -> str | None:
    """The version that a rollback would return to."""
    return connection.scalar(_promoted.with_only_columns(models.c.version).offset(1).limit(1))


def load(connection: Connection, stored: Any) -> "Model":
    from playtell.model import Model

    model = _loaded.get(stored.version)
    if model is None:
        model = Model.from_bytes(connection.execute(sa.select(models.c.data).filter_by(id=stored.id)).scalar_one())
        _loaded.clear()
        _loaded[stored.version] = model
    return model


def listed(connection: Connection) -> list[dict[str, Any]]:
    """The live model, then the latest others."""
    current = live(connection)
    others = _described.where(models.c.id != (current.id if current else 0)).order_by(models.c.id.desc())
    rows = [*([current] if current else []), *connection.execute(others.limit(MOST_LISTED))]
    return [row._asdict() | {"live": row is current} for row in rows]


def add(connection: Connection, model: "Model", origin: str, about: dict[str, Any]) -> int:
    about = about | {"questions": list(model.questions)}
    values = {"version": model.version, "origin": origin, "about": about, "data": model.to_bytes()}
    return insert_one(connection, models, created=time.time(), **values)


def promote(connection: Connection, key_id: int | None, model_id: int) -> None:
    current = live(connection)
    # Later than the live one's, even if this machine's clock is behind another's.
    promoted = max(time.time(), current.promoted + 1e-3 if current else 0)
    promotion = models.update().filter_by(id=model_id).values(promoted=promoted).returning(models.c.version)
    version = connection.scalar(promotion)
    if version is None:
        raise NotFound(f"There is no model {model_id}.")
    audit.record(connection, "promote model", key_id, detail=version)


def roll_back(connection: Connection, key_id: int) -> None:
    latest = connection.execute(_promoted.limit(2)).all()
    if len(latest) < 2:
        raise Conflict("No model was live before this one.")
    connection.execute(models.update().filter_by(id=latest[0].id).values(promoted=None))
    audit.record(connection, "roll back model", key_id, detail=latest[1].version)


def install(db: Database, path: str) -> None:
    """Make the file's model live, unless the last start was given the same: a promotion since then stands."""
    from playtell.model import Model

    model = Model.load(path)
    with db.write() as connection:
        if recall(connection, _GIVEN_VERSION) != model.version:
            remember(connection, _GIVEN_VERSION, model.version)
            promote(connection, None, add(connection, model, "file", {}))
            want_refresh(connection)


def replace_fitted(connection: Connection, model: "Model", about: dict[str, Any]) -> None:
    """Put a newer fit of the traffic in the place of the last, unless somebody has chosen another model meanwhile."""
    current = live(connection)
    if current is None or current.origin == "traffic":
        connection.execute(models.delete().filter_by(origin="traffic"))
        promote(connection, None, add(connection, model, "traffic", about))
