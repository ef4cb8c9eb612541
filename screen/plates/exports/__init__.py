"""The folders that microscopes write, recognised by their file names and index files."""

from screen.plates.exports.reading import Exports, read_exports

__all__ = ["Exports", "read_exports"]
