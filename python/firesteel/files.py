"""Files that a program sends to its tasks."""

import os
from typing import ClassVar

from firesteel.errors import pyspark_error

__all__ = ["SparkFiles"]

# The local property that tells workers where those files and the driver's own modules are.
SEARCH_PATH_PROPERTY = "firesteel.python.path"
# The one that tells executors on other machines which files to fetch.
MANIFEST_PROPERTY = "firesteel.python.files"


class SparkFiles:
    """Finds what `addFile`, `addPyFile` and `addArchive` sent, in the driver and in tasks."""

    _root: ClassVar[str | None] = None

    def __init__(self) -> None:
        raise NotImplementedError("SparkFiles has class methods only")

    @classmethod
    def get(cls, filename: str) -> str:
        """The absolute path of the file that was sent under this name."""
        return os.path.abspath(os.path.join(cls.getRootDirectory(), filename))

    @classmethod
    def getRootDirectory(cls) -> str:
        """The folder that holds them all."""
        if cls._root is None:
            raise pyspark_error("Runtime", "SparkFiles needs a running SparkContext")
        return cls._root
