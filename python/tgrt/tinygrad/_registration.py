"""Creates the module `tinygrad.runtime.ops_tgrt`, where tinygrad looks for the device "TGRT"."""

import importlib.metadata
import importlib.util
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

# tinygrad's runtime interface is private, and changes with every release.
VERSION = "0.14.0"
_ADVICE = f"run `pip install tinygrad=={VERSION}`"


class _Loader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        from ._device import TGRTDevice

        vars(module)["TGRTDevice"] = TGRTDevice


_SPEC = ModuleSpec("tinygrad.runtime.ops_tgrt", _Loader())
# The modules that tgrt.pth's finder supplies.
SPECS = {_SPEC.name: _SPEC}


def _check_version() -> None:
    found = importlib.util.find_spec("tinygrad")
    if found is None or found.origin is None:
        raise ImportError(f"tgrt.tinygrad needs tinygrad, which is not installed; {_ADVICE}")
    folder = Path(found.origin).parent
    # An editable install keeps its metadata elsewhere, and a bare checkout has none.
    for path in ([str(folder.parent)], sys.path):
        for installed in importlib.metadata.distributions(name="tinygrad", path=path):
            if installed.version != VERSION:
                raise ImportError(
                    f"tgrt.tinygrad works with tinygrad {VERSION}, "
                    f"but {folder} is tinygrad {installed.version}; {_ADVICE}"
                )
            return


def register() -> None:
    """Checks tinygrad's version, then registers the device and applies the patches."""
    _check_version()
    module = importlib.util.module_from_spec(_SPEC)
    try:
        _Loader().exec_module(module)
        from ._patches import patch
    except (ImportError, AttributeError) as cause:
        raise ImportError(
            f"tgrt.tinygrad works with tinygrad {VERSION}, and this one differs: {cause}; {_ADVICE}"
        ) from cause
    patch()
    sys.modules[_SPEC.name] = module
