"""Asks Spark for its SQL settings and its errors' SQLSTATEs, which the engine keeps as tables.

Run it with `spark-submit` when the reference version of Spark changes.
"""

import json
import zipfile
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

CRATES = Path(__file__).resolve().parents[2] / "crates"
HEADER = "# Recorded from Spark {version} by tests/sql/record_tables.py. {columns}\n"
# Their defaults depend on the machine, so the engine works them out.
OF_THIS_MACHINE = {"spark.sql.session.timeZone", "spark.sql.warehouse.dir"}


def setting_keys(spark):
    """Spark lists only its public settings, so this reads the registry behind that list."""
    companion = spark._jvm.java.lang.Class.forName("org.apache.spark.sql.internal.SQLConf$")
    fields = companion.getDeclaredFields()
    registry = next(field for field in fields if field.getName().endswith("sqlConfEntries"))
    registry.setAccessible(True)
    return sorted(registry.get(companion.getField("MODULE$").get(None)))


def settings(spark):
    defaults = spark._jvm.org.apache.spark.sql.internal.SQLConf()
    for key in setting_keys(spark):
        default = None if key in OF_THIS_MACHINE else defaults.getConfString(key)
        is_unset = default in (None, "<undefined>") or "://" in default
        yield key if is_unset else f"{key}={default}"


def sql_states():
    jar = next((Path(pyspark.__file__).parent / "jars").glob("spark-common-utils_*.jar"))
    conditions = json.loads(zipfile.ZipFile(jar).read("error/error-conditions.json"))
    for name, condition in sorted(conditions.items()):
        if "sqlState" in condition and not name.startswith("_"):
            yield f"{name}={condition['sqlState']}"


def write(path, columns, lines):
    header = HEADER.format(version=pyspark.__version__, columns=columns)
    path.write_text(header + "".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    defaults_file = CRATES / "sql/session/src/settings/spark_defaults.txt"
    write(defaults_file, "Each key, and its default if it has one.", settings(session))
    write(CRATES / "api/connect/src/sql_states.txt", "Each error class, and its state.", sql_states())
