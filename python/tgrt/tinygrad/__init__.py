"""Runs tinygrad on libtgrt, and exports tinygrad functions as bundles.

Importing this module registers "TGRT" as a tinygrad device.
"""

from . import _registration

_registration.register()

# These modules import tinygrad, so they must come after `register` has checked its version.
from ._calls import ExportError  # noqa: E402
from ._exporter import export, export_bundle  # noqa: E402
from ._trace import Function  # noqa: E402

__all__ = ["ExportError", "Function", "export", "export_bundle"]
