"""The models that are blended. A new one is a file here, and a line in a list below."""

from ._blocks import Blocks
from ._cells import Cells, SteeredCells
from ._forecast import Forecast
from ._gaussian import Gaussian
from ._likelihood import MostLikely
from ._linear import Lasso, Ridge
from ._member import PREDICTORS, Fitted, Guide, Job, Member, Predictor
from ._steered import Steered
from ._trees import Trees
from ._trend import Trend
from ._whitened import Whitened

#: The members for a table that is fitted whole, and for one that is too large for that. The first
#: of each list is its guide. A member comes after the one that it needs.
SMALL: list[Member] = [
    MostLikely(),
    Gaussian(),
    Steered(),
    Ridge(),
    Lasso(),
    Whitened(),
    Blocks(),
    Trees(),
]
LARGE: list[Member] = [
    Cells(),
    SteeredCells(),
    Trend(),
    Ridge(),
    Lasso(),
    Trees(),
    Forecast(),
]

__all__ = ["LARGE", "PREDICTORS", "SMALL", "Fitted", "Guide", "Job", "Member", "Predictor"]
