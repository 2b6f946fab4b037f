"""The commands of the live service."""

import click

COMMANDS: list[click.Command] = []
