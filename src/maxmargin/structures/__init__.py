"""What a StructuredSVM predicts: label sequences, classes with costs, or outputs of your own."""

from maxmargin.structures._builtin import Chain, Multiclass
from maxmargin.structures._protocol import Structure

__all__ = ["Chain", "Multiclass", "Structure"]
