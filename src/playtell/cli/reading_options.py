"""The options that say how files are read: one for each field of `logs.Reading`."""

import click

READING_OPTIONS = [
    click.option("--encoding", metavar="NAME", help="The encoding of text files that are not Unicode, such as cp1252."),
]
