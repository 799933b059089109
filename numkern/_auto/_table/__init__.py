"""From a table as it comes to points: reading, encoding and scaling its columns."""

from ._dask import DaskSource, partitionwise
from ._encoding import ENCODING_COPIES, Encoding
from ._raw import RawTable
from ._scan import differing_rows, first_equal_rows, most_columns, unusual_rows
from ._sources import LocalSource, Points, Source
from ._views import RANKED, SMOOTH, Views

__all__ = [
    "ENCODING_COPIES",
    "RANKED",
    "SMOOTH",
    "DaskSource",
    "Encoding",
    "LocalSource",
    "Points",
    "RawTable",
    "Source",
    "Views",
    "differing_rows",
    "first_equal_rows",
    "most_columns",
    "partitionwise",
    "unusual_rows",
]
