"""The OpenAPI document as plain data for the API page."""

from collections import defaultdict
from typing import Any, NamedTuple

Schema = dict[str, Any]


class Field(NamedTuple):
    name: str
    kind: str
    shape: str | None
    """The name of the object that it holds, if that has fields of its own."""
    optional: bool
    meaning: str


def reference(api: Schema) -> dict[str, Any]:
    """The routes by topic, and the `shapes` that their replies are made of."""
    schemas, topics = api["components"]["schemas"], defaultdict(list)
    for path, methods in api["paths"].items():
        for method, operation in methods.items():
            topics[operation["tags"][0]].append({"method": method.upper(), "path": path} | _route(operation, schemas))
    shapes: dict[str, list[Field]] = {}
    wanted = [route["reply"].shape for routes in topics.values() for route in routes]
    for name in wanted:
        if name and name not in shapes:
            shapes[name] = _fields(schemas[name])
            wanted += [field.shape for field in shapes[name]]
    return {"version": api["info"]["version"], "topics": topics, "shapes": dict(sorted(shapes.items()))}


def _route(operation: Schema, schemas: dict[str, Schema]) -> dict[str, Any]:
    body = operation.get("requestBody", {}).get("content", {})
    sent = body.get("application/json", {}).get("schema", {})
    status, reply = next(iter(operation["responses"].items()))
    media_type, content = next(iter(reply.get("content", {"no body": {}}).items()))
    parameters = [
        _field(each["name"], each["schema"], not each["required"])._replace(
            meaning=f"In the {each['in']}. {each.get('description', '')}"
        )
        for each in operation.get("parameters", [])
    ]
    return {
        "description": operation["description"],
        "callers": _callers(operation),
        "media_types": list(body),
        "fields": [*parameters, *_fields(schemas.get(_shape(sent) or "", sent))],
        "reply": _field(status, content.get("schema") or {"type": media_type}, optional=False),
    }


def _callers(operation: Schema) -> str:
    if "security" not in operation:
        return "anyone"
    roles = [role for scheme in operation["security"] for listed in scheme.values() for role in listed]
    return ", ".join(dict.fromkeys([*roles, "admin"])) if roles else "a collector token"


def _fields(schema: Schema) -> list[Field]:
    required = schema.get("required", [])
    return [_field(name, each, name not in required) for name, each in schema.get("properties", {}).items()]


def _field(name: str, schema: Schema, optional: bool) -> Field:
    return Field(name, _kind(schema), _shape(schema), optional, schema.get("description", ""))


def _kind(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if "items" in schema:
        return f"list of {_kind(schema['items'])}"
    return " | ".join(schema.get("enum", [])) or _shape(schema) or schema.get("type", "object")


def _shape(schema: Schema) -> str | None:
    inner = schema.get("items") or schema.get("anyOf", [None])[0]
    return _shape(inner) if inner else schema.get("$ref", "").rpartition("/")[2] or None
