"""Importing this lets skl2onnx convert maxmargin's linear and kernel SVMs, and `TableEncoder`.

Their outputs are named as in `maxmargin.export`, and have the precision of their inputs.
"""

from maxmargin._formats.skl2onnx import register as _register

__all__: list[str] = []

_register()
