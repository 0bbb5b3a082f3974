"""tinygrad on libtgrt. Importing this makes "TGRT" one of tinygrad's devices."""

from . import _registering

_registering.register()

# These import tinygrad, so they follow the check of its version.
from ._calls import ExportError  # noqa: E402
from ._exporting import export, export_bundle  # noqa: E402
from ._tracing import Function  # noqa: E402

__all__ = ["ExportError", "Function", "export", "export_bundle"]
