"""Actions that write files. A folder appears whole, with `_SUCCESS`, or not at all."""

from contextlib import closing
from typing import Any, NoReturn

from firesteel import _pickle_files
from firesteel._native import Save
from firesteel.errors import needs_java
from firesteel.rdd._lineage import T_co
from firesteel.rdd._numbers import Numbers

_WRITERS = "saveAsTextFile, saveAsSequenceFile or saveAsPickleFile"
_BATCH_IF_UNSET = 1024


class Saving(Numbers[T_co]):
    def saveAsTextFile(self, path: str, compressionCodecClass: str | None = None) -> None:
        """Writes `str` of each record as a line, in a file for each partition.

        The codec is a Hadoop class name: `GzipCodec`, `BZip2Codec` or `ZStandardCodec` in
        `org.apache.hadoop.io.compress`.
        """
        with closing(Save(self.ctx._engine, path, compressionCodecClass, True)) as save:
            save.commit(self._run(("save_lines", save.target)))

    def saveAsSequenceFile(self, path: str, compressionCodecClass: str | None = None) -> None:
        """Writes pairs of numbers, text or bytes as SequenceFiles, typed by the first pair."""
        with closing(Save(self.ctx._engine, path, compressionCodecClass, False)) as save:
            first: Any = next(iter(self.take(1)), (None, None))
            save.commit(self._run(("save_sequence", save.target, tuple(first))))

    def saveAsPickleFile(self, path: str, batchSize: int = 10) -> None:
        """Writes any records for `pickleFile` to read, here or in Spark."""
        batches = (
            "partitions",
            _pickle_files.pack,
            [batchSize if batchSize > 0 else _BATCH_IF_UNSET],
        )
        with closing(Save(self.ctx._engine, path, None, False)) as save:
            save.commit(self._run(batches, ("save_sequence", save.target, (None, b""))))

    def saveAsHadoopFile(
        self,
        path: str,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        compressionCodecClass: str | None = None,
    ) -> NoReturn:
        """Needs Java."""
        needs_java(f"Saving with {outputFormatClass}", _WRITERS)

    def saveAsNewAPIHadoopFile(
        self,
        path: str,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
    ) -> NoReturn:
        """Needs Java."""
        self.saveAsHadoopFile(path, outputFormatClass)

    def saveAsHadoopDataset(
        self,
        conf: dict[str, str],
        keyConverter: str | None = None,
        valueConverter: str | None = None,
    ) -> NoReturn:
        """Needs Java."""
        needs_java("Saving with a Hadoop output format", f"foreachPartition, {_WRITERS}")

    saveAsNewAPIHadoopDataset = saveAsHadoopDataset
