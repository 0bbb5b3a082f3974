"""The exporter's exception."""


class ExportError(ValueError):
    """A model cannot be exported. The message says why, and what to change."""
