"""Reading a table as it comes, for any estimator.

`read_table` gives any frame or array one form, whose columns are read one at a time. An `Encoding`
settles on the training rows what each column holds, and reads later tables by that. `Scalings`
take the units out of its numbers. A `Source` runs such work on blocks of rows, here or on Dask.
"""

from ._categories import FEWEST_NAMES, UNSEEN, Categories, OneHot
from ._column import RawColumn, Texts
from ._dask import DaskSource
from ._dates import Dates
from ._encoder import Encoder
from ._encoding import Chooser, Encoding
from ._features import TableFeatures
from ._header import Header
from ._identifiers import may_be_codes
from ._kinds import choose_encoder
from ._ngrams import Ngrams
from ._numbers import Numbers
from ._pool import MOST_UNPOOLED, Pool
from ._quantities import Quantities
from ._raw import RawTable, read_table
from ._scaling import MOST_KNOTS, Scalings
from ._scan import completed, differing_rows, digests_of
from ._sources import LocalPoints, LocalSource, Points, Source
from ._text import Worded
from ._verbatim import Verbatim, text_digests

__all__ = [
    "FEWEST_NAMES",
    "MOST_KNOTS",
    "MOST_UNPOOLED",
    "UNSEEN",
    "Categories",
    "Chooser",
    "DaskSource",
    "Dates",
    "Encoder",
    "Encoding",
    "Header",
    "LocalPoints",
    "LocalSource",
    "Ngrams",
    "Numbers",
    "OneHot",
    "Points",
    "Pool",
    "Quantities",
    "RawColumn",
    "RawTable",
    "Scalings",
    "Source",
    "TableFeatures",
    "Texts",
    "Verbatim",
    "Worded",
    "choose_encoder",
    "completed",
    "differing_rows",
    "digests_of",
    "may_be_codes",
    "read_table",
    "text_digests",
]
