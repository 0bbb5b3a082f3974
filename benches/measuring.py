"""The old name of measurement.py, which compiling.py still imports."""

from measurement import Row, Unavailable, machine, program, run

__all__ = ["Row", "Unavailable", "machine", "program", "run"]
