"""Addresses, devices, payments and e-mail: when two are the same, and how they are kept out of messages."""

import re

import polars as pl

from playtell.logs.values.scalars import is_blank

HASHED = "hashed:"
"""Opens an address that is stored as a hash of each of its `forms`, parted by slashes."""

_PLACEHOLDER = r"^(?:[0:.\-/]+|unknown|undefined|unavailable|redacted|hidden|deleted|\(?not set\)?|[x*?.:\-]+)$"
_V4 = r"^/?(?:\[?(?:::|0:0:0:0:0:)ffff:)?(?<own>(?<near>(?<wide>\d{1,3}\.\d{1,3})\.\d{1,3})\.\d{1,3})\]?(?::\d+)?$"
_V6 = r"^/?\[?((?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4})(?:%[^\]]*)?(?:\](?::\d+)?|:\d{1,5})?$"
_V6_NETWORK = r"^(?<own>(?<near>(?<wide>\w+:\w+):\w+):\w+)"
_STORED = rf"^{HASHED}(?<own>\w+)/(?<near>\w+)?/(?<wide>\w+)?$"
_IN_TEXT = re.compile(
    r"(?i)(?<!\d)\d{1,3}(?:\.\d{1,3}){3}(?!\d)"
    r"|(?<![0-9a-z])(?:[0-9a-f]{1,4}(?::[0-9a-f]{1,5}){4,}|[0-9a-f]{1,4}(?::[0-9a-f]{1,4})*::[0-9a-f:]*)(?![g-z])"
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
)


def forms(column: str, values: pl.Series) -> pl.DataFrame:
    """Each value as it is compared, in `own`, which is null for a placeholder.

    An address also has the `near` and `wide` networks around it: /24 and /16, or in IPv6 /48 and /32. There `own` is
    the /64, within which a device changes its address at will.
    """
    value = pl.col("value")
    given = values.to_frame("value").select(pl.when(~is_blank(value), ~value.str.contains(_PLACEHOLDER)).then(value))
    if column == "email":
        untagged = value.str.replace(r"\+[^@]*@", "@").str.replace(r"@googlemail\.com$", "@gmail.com")
        undotted = untagged.str.replace_all(".", "", literal=True)
        return given.select(own=pl.when(untagged.str.ends_with("@gmail.com")).then(undotted).otherwise(untagged))
    if column != "address":
        return given.select(own=value)
    # A forwarding proxy adds its own address after the client's.
    given = given.select(value.str.split_exact(",", 0).struct[0].str.strip_chars().alias("value"))
    found = given.select(value.str.extract_groups(_V4).struct.unnest())
    if found["own"].count() < given["value"].count():
        for networks in _v6_networks(value), value.str.extract_groups(_STORED):
            other = given.select(networks.struct.unnest())
            found = pl.DataFrame([column.fill_null(other[column.name]) for column in found])
    return found.with_columns(pl.col("own").fill_null(given["value"]))


def _v6_networks(value: pl.Expr) -> pl.Expr:
    address = value.str.extract(_V6)
    head, tail = (address.str.splitn("::", 2).struct[side] for side in (0, 1))
    zeros = pl.lit(":0" * 8).str.head(2 * (8 - address.str.count_matches(r"\w+").cast(pl.Int64)).clip(0))
    whole = pl.concat_str(head, zeros, pl.lit(":"), tail.fill_null("")).str.strip_chars(":")
    return whole.str.replace_all(r"\b0+(\w)", "$1").str.extract_groups(_V6_NETWORK)


def masked(text: str) -> str:
    """Without what looks like an IP or e-mail address."""
    return _IN_TEXT.sub("(address)", text)
