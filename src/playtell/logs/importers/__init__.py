"""One small importer for each game's or platform's own format."""

from playtell.logs.formats.contents import Contents
from playtell.logs.importers import devices, discord, irc, minecraft, twitter, warcraft
from playtell.logs.importers.lines import LineFormat, read_lines
from playtell.logs.sheets import Piece, Sheet

_LINE_FORMATS: list[LineFormat] = [minecraft.FORMAT, warcraft.FORMAT, irc.FORMAT]
_TABLE_IMPORTERS = [twitter.import_users, discord.import_csv, devices.import_session, devices.import_presses]


def open_lines(contents: Contents) -> Piece | None:
    """The lines of a text log, if an importer knows its format."""
    known = next((each for each in _LINE_FORMATS if each.sign.search(contents.head_text)), None)
    return read_lines(contents, known.name) if known else None


def imported(sheet: Sheet) -> list[Sheet]:
    """The tables that an importer finds in the sheet, or else the sheet as it is."""
    for known in _LINE_FORMATS:
        if sheet.format == known.name:
            return [known.parse(sheet)]
    if sheet.table in ("labels", "owners"):
        return [sheet]
    return next((sheets for importer in _TABLE_IMPORTERS if (sheets := importer(sheet))), [sheet])
