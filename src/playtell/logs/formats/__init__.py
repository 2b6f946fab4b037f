"""The general file formats, each opened as rows."""
