"""Commands that turn tables into hits and a report."""

from typer import Typer

app = Typer()
