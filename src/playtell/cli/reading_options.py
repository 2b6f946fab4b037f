"""The options that say how files are read: one for each field of `logs.Reading`."""

import click

READING_OPTIONS = [
    click.option("--column", multiple=True, metavar="OURS=THEIRS", help="Which column is which, as in account=uid."),
    click.option("--table", metavar="NAME", help="The table of files whose name does not say, such as pointer."),
    click.option("--encoding", metavar="NAME", help="The encoding of text files that are not Unicode, such as cp1252."),
    click.option("--time-unit", metavar="UNIT", help="What a bare time counts: s, ms, us, ns, days, or ticks (64hz)."),
    click.option("--time-zone", metavar="NAME", help="The zone of times that name none. [default: UTC]"),
    click.option("--date-order", metavar="ORDER", help="For dates such as 01/02/2024: day-first or month-first."),
    click.option("--decimal", metavar="MARK", help="For numbers such as 1,234: point or comma."),
]
