"""`firesteel server` with Apache's own client, and `firesteel sql`."""

import os
import subprocess
import sys

import pexpect
import pytest
from conftest import FIRESTEEL


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    command = [FIRESTEEL, "server", "--port", "0", "--master", "local[2]"]
    folder = tmp_path_factory.mktemp("server")
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[-1]
        server.terminate()
        assert server.wait(60) == 0


@pytest.fixture
def client(run, address):
    """Runs a program in which Firesteel has no part."""

    def client(source, at=address, status=0):
        variables = {"FIRESTEEL_PYSPARK": 0, "SPARK_REMOTE": at}
        return run(source, command=[sys.executable], status=status, **variables)

    return client


def test_sessions_are_separate_and_run_python_functions(client):
    done = client("""
        from pyspark.sql import SparkSession, functions as F
        one, two = SparkSession.builder.create(), SparkSession.builder.create()
        one.range(3).createTempView("mine")
        one.conf.set("spark.sql.ansi.enabled", False)
        print(two.catalog.tableExists("mine"), two.conf.get("spark.sql.ansi.enabled"))
        print(one.table("mine").select(F.sum(F.udf(lambda it: it * 2, "long")("id"))).first()[0])
    """)
    assert done.stdout == "False true\n6\n"


@pytest.mark.parametrize("token", ["", "/;token=wrong"])
def test_a_client_without_the_token_is_refused(client, address, token):
    source = "from pyspark.sql import SparkSession\nSparkSession.builder.create().range(1).count()"
    assert "needs its token" in client(source, address.partition("/;")[0] + token, 1).stderr


def test_an_endless_query_is_streamed_and_interrupted(client):
    done = client("""
        import threading, time
        from pyspark.sql import SparkSession
        spark = SparkSession.builder.create()
        rows = spark.range(0, 10**10, 1, 10**5).toLocalIterator()
        print(next(rows).id)
        rows.close()

        def endless():
            spark.addTag("slow")
            try:
                spark.range(10**15).selectExpr("max(hash(id))").collect()
            except Exception as error:
                print("OPERATION_CANCELED" in str(error))

        (thread := threading.Thread(target=endless)).start()
        while not spark.interruptTag("slow"):
            time.sleep(0.2)
        thread.join()
        print(spark.range(5).count())
    """)
    assert done.stdout == "0\nTrue\n5\n"


def test_statements_run_from_an_argument_a_file_or_a_pipe_until_one_fails(tmp_path):
    script = "CREATE TEMP VIEW v AS SELECT 'a;b', NULL; -- x;\nSELECT * FROM v; SELEKT; SELECT 2"
    (tmp_path / "script.sql").write_text(script, "utf-8-sig")
    for flags, piped in [(["-e", script], ""), (["-f", "script.sql"], ""), ([], script)]:
        done = subprocess.run(
            [FIRESTEEL, "sql", *flags], input=piped, cwd=tmp_path, capture_output=True, text=True
        )
        assert (done.stdout, done.returncode) == ("a;b\tNULL\n", 1)
        assert "PARSE_SYNTAX_ERROR" in done.stderr


def test_the_prompt_survives_an_error_and_ctrl_c(tmp_path):
    environment = os.environ | {"HOME": str(tmp_path)}
    prompt = pexpect.spawn(FIRESTEEL, ["sql"], env=environment, cwd=tmp_path, timeout=60)
    prompt.expect("sql> ")
    prompt.sendline("SELECT nothing;")
    prompt.expect("UNRESOLVED_COLUMN")
    prompt.sendline("SELECT 20 + 21; SELECT max(hash(id)) FROM range(1000000000000000);")
    prompt.expect("41")
    prompt.expect([pexpect.TIMEOUT], timeout=1)
    prompt.sendintr()
    prompt.expect("Cancelled")
    prompt.sendline("SELECT 6 *\n7;")
    prompt.expect("42")
    prompt.expect("sql> ")
    prompt.sendeof()
    prompt.expect(pexpect.EOF)
    assert prompt.wait() == 0
