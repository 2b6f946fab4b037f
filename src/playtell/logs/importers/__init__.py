"""One small importer for each game's or platform's own format."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from playtell.logs.importers import devices, discord, irc, minecraft, telegram, twitch, twitter, visits, warcraft
from playtell.logs.importers.documents import Export
from playtell.logs.importers.lines import LineFormat, by_own_pattern
from playtell.logs.sheets import OWN_PATTERN, Sheet

_LINE_FORMATS = [
    minecraft.FORMAT,
    warcraft.FORMAT,
    twitch.RAW_FORMAT,
    twitch.CHATTERINO_FORMAT,
    irc.FORMAT,
    irc.BARE_FORMAT,
]
_JSON_IMPORTERS = [discord.import_json, telegram.import_json, twitch.import_json]
_TABLE_IMPORTERS = [
    discord.import_table,
    twitter.import_users,
    devices.import_session,
    devices.import_presses,
    visits.import_visits,
]


def line_formats(heads: Sequence[str]) -> list[str | None]:
    """The format of each of one folder's text files, from their starts. Those that say little follow the others."""
    signed = [next((each for each in _LINE_FORMATS if each.sign.search(head)), None) for head in heads]
    votes = Counter(each for each in signed if each not in (None, irc.BARE_FORMAT)) or Counter(filter(None, signed))

    def settled(own: LineFormat | None, head: str) -> str | None:
        usual = (each for each, _ in votes.most_common() if each and each.shape.search(head))
        known = own if own in votes else next(usual, None)
        return known.name if known else None

    return list(map(settled, signed, heads))


def exported(document: Any) -> Export | None:
    """The messages of a JSON document, if it is a chat platform's export."""
    return next(filter(None, (importer(document) for importer in _JSON_IMPORTERS)), None)


def imported(sheet: Sheet) -> list[Sheet]:
    """The tables that an importer finds in the sheet, or else the sheet as it is."""
    if sheet.format == OWN_PATTERN:
        return [by_own_pattern(sheet)]
    for known in _LINE_FORMATS:
        if sheet.format == known.name:
            parsed = known.parse(sheet)
            return parsed if isinstance(parsed, list) else [parsed]
    if sheet.table in ("labels", "owners"):
        return [sheet]
    return next((sheets for importer in _TABLE_IMPORTERS if (sheets := importer(sheet))), [sheet])
