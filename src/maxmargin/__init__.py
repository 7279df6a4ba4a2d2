"""Fast support vector machines that prove how close they are to the optimum."""

import lazy_loader as _lazy_loader

__version__ = "0.1.0"

# The names in `__init__.pyi` load on first use, so that `--help` imports no Numba or scikit-learn.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
