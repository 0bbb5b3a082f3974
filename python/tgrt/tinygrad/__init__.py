"""tinygrad on libtgrt. Importing this makes "TGRT" one of tinygrad's devices."""

from . import _registering

_registering.register()
