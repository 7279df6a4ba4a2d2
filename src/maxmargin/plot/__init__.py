"""Pictures of a fitted model. Each is drawn on `ax`, or on a new figure, and returns the axes.

A model is any classifier here, alone or inside a Pipeline or a PathSearchCV.
"""

from maxmargin.plot._boundary import boundary
from maxmargin.plot._charts import convergence, losses, margins, weights

__all__ = ["boundary", "convergence", "losses", "margins", "weights"]
