import json
import re
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from delta_race import check_racing_writers
from kit import HERE, LOCAL, TRIAL, Place, local_storage_answer, until
from stalling_proxy import StallingProxy

# Each task writes more than one part of an upload, and then waits until it is told to go on.
SLOW_SAVE = """if True:
    import os, pyspark, sys, time
    go = sys.argv[2]
    def lines(index, _):
        yield from (f"{index}{n:0999}" for n in range(10_000))
        print("written", file=sys.stderr, flush=True)
        while not os.path.exists(go):
            time.sleep(0.05)
    numbers = pyspark.SparkContext().range(2, numSlices=2)
    numbers.mapPartitionsWithIndex(lines).saveAsTextFile(sys.argv[1])
    print(0)
"""


@pytest.fixture(scope="module")
def place(minio):
    return Place(settings={"spark.master": "local-cluster[2,1,512]"}, variables=minio)


@pytest.fixture(scope="module")
def s3(minio):
    keys = minio["AWS_ACCESS_KEY_ID"], minio["AWS_SECRET_ACCESS_KEY"]
    return boto3.Session(*keys, region_name="us-east-1").client(
        "s3", endpoint_url=minio["AWS_ENDPOINT_URL"]
    )


def names(s3, folder):
    found = s3.list_objects_v2(Bucket="test", Prefix=f"{folder}/").get("Contents", [])
    return [each["Key"].removeprefix(f"{folder}/") for each in found]


def visible(s3, folder):
    return [name for name in names(s3, folder) if not name.startswith(".")]


def uploads(s3, folder):
    keys = [f"{folder}/part-0000{n}" for n in range(2)]
    return [
        it
        for key in keys
        for it in s3.list_multipart_uploads(Bucket="test", Prefix=key).get("Uploads", [])
    ]


def count(place, path):
    return place.answer(TRIAL, "locality", path, 0)[0]["lines"]


def program(folder, text):
    (file := folder / "program.py").write_text(text)
    return file


def test_every_kind_of_save_and_read_gives_the_local_answer(place, s3):
    assert place.answer(HERE / "programs/storage.py", "s3a://test/all") == local_storage_answer()
    assert not [name for name in names(s3, "all") if "firesteel" in name]


def test_hadoops_keys_work_in_place_of_the_variables(minio):
    keys = {
        "access.key": "AWS_ACCESS_KEY_ID",
        "secret.key": "AWS_SECRET_ACCESS_KEY",
        "endpoint": "AWS_ENDPOINT_URL",
    }
    settings = {f"spark.hadoop.fs.s3a.{key}": minio[name] for key, name in keys.items()}
    assert Place(settings=settings).answer(TRIAL, "files", "s3://test/keys") == {
        "sum": 4999950000,
        "count": 100000,
    }


def test_a_folder_of_2100_objects_reads_whole(place, s3, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: s3.put_object(Bucket="test", Key=f"many/{n}.txt", Body=f"{n}\n"),
                range(2100),
            )
        )
    reading = """if True:
        from pyspark.sql import SparkSession
        spark = SparkSession.builder.getOrCreate()
        rdd = spark.sparkContext.textFile("s3a://test/many").map(int).collect()
        frame = [int(row.value) for row in spark.read.text("s3a://test/many/*.txt").collect()]
        print([sorted(rdd), sorted(frame)])
    """
    assert place.answer(program(tmp_path, reading)) == [list(range(2100))] * 2


def test_a_killed_executor_leaves_no_trace_and_nothing_shows_before_the_commit(place, s3, tmp_path):
    with place.start(program(tmp_path, SLOW_SAVE), "s3a://test/retried", tmp_path / "go") as run:
        until(lambda: run.errors().count("written") == 2)
        run.kill_an_executor()
        until(lambda: run.errors().count("written") == 3)
        assert len(uploads(s3, "retried")) == 3 and visible(s3, "retried") == []
        (tmp_path / "go").touch()
        assert run.wait() == 0
    assert names(s3, "retried") == ["_SUCCESS", "part-00000", "part-00001"]
    assert uploads(s3, "retried") == [] and count(place, "s3a://test/retried") == 20_000
    # An object that had been copied would not have the tag of an upload in two parts.
    assert s3.head_object(Bucket="test", Key="retried/part-00000")["ETag"].endswith('-2"')


def test_a_killed_driver_shows_nothing_and_the_next_save_clears_up(place, s3, tmp_path):
    save = program(tmp_path, SLOW_SAVE), "s3a://test/abandoned", tmp_path / "go"
    with place.start(*save) as run:
        until(lambda: run.errors().count("written") == 2)
        run.process.kill()
        until(lambda: not run.executors())
    assert visible(s3, "abandoned") == []
    assert "does not exist" in place.refusal(TRIAL, "locality", "s3a://test/abandoned", 0)
    (tmp_path / "go").touch()
    place.answer(*save)
    assert names(s3, "abandoned") == ["_SUCCESS", "part-00000", "part-00001"]
    assert uploads(s3, "abandoned") == []


def test_of_two_saves_to_one_new_path_one_is_refused_and_the_other_is_whole(place, s3, tmp_path):
    save = program(tmp_path, SLOW_SAVE), "s3a://test/raced", tmp_path / "go"
    with place.start(*save) as one, place.start(*save) as two:
        until(lambda: (one.errors() + two.errors()).count("written") == 4)
        (tmp_path / "go").touch()
        assert sorted([one.wait(), two.wait()]) == [0, 1]
    assert count(place, "s3a://test/raced") == 20_000
    assert names(s3, "raced") == ["_SUCCESS", "part-00000", "part-00001"]
    # MinIO goes on listing an upload that was aborted while a part arrived, and no request can
    # remove it. Asking for its parts is how S3 says to check an abort.
    for upload in uploads(s3, "raced"):
        with pytest.raises(s3.exceptions.NoSuchUpload):
            s3.list_parts(Bucket="test", Key=upload["Key"], UploadId=upload["UploadId"])


def test_a_slow_commit_and_a_second_writer_leave_one_whole_save(minio, tmp_path):
    overwrite = """if True:
        import sys
        from pyspark.sql import SparkSession
        spark = SparkSession.builder.getOrCreate()
        spark.range(0, int(sys.argv[1]), 1, 2).write.mode("overwrite").csv("s3a://test/slow")
        print(spark.read.csv("s3a://test/slow").count())
    """
    script, place = program(tmp_path, overwrite), LOCAL.having(**minio)
    # The first such request claims the folder, and the second would store the plan.
    storing_the_plan = rb"PUT /test/slow/\S*(firesteel-commit|verdict)"
    with (
        StallingProxy(minio["AWS_ENDPOINT_URL"], storing_the_plan, 2) as proxy,
        place.having(AWS_ENDPOINT_URL=proxy.url).start(script, 10) as slow,
    ):
        assert proxy.stalled.wait(60)
        assert place.answer(script, 7) == 7
        proxy.released.set()
        if slow.wait() == 0:
            wanted = 10
        else:
            assert "another save" in slow.errors()
            wanted = 7
    counting = """if True:
        import pyspark
        print(pyspark.SparkContext().textFile("s3a://test/slow").count())
    """
    assert place.answer(program(tmp_path, counting)) == wanted


def test_a_commit_that_was_cut_short_is_finished_before_it_is_read(place, s3):
    """This is also the stored form of a plan of version 1."""
    steps = {"complete": [], "delete": ["old"]}
    s3.put_object(Bucket="test", Key="halfway/old", Body="old\n" * 10)
    for name in ("a", "b"):
        upload = {"Bucket": "test", "Key": f"halfway/{name}"}
        upload["UploadId"] = s3.create_multipart_upload(**upload)["UploadId"]
        tag = s3.upload_part(**upload, PartNumber=1, Body="new\n")["ETag"]
        steps["complete"].append([name, 4, [upload["UploadId"], tag]])
    s3.complete_multipart_upload(
        **upload, MultipartUpload={"Parts": [{"PartNumber": 1, "ETag": tag}]}
    )
    plan = {"version": 2, "staging": ".firesteel-staging-0", "steps": steps}
    s3.put_object(Bucket="test", Key="halfway/_firesteel-commit", Body=json.dumps(plan))
    assert "format version 2" in place.refusal(TRIAL, "locality", "s3a://test/halfway", 0)
    s3.put_object(
        Bucket="test", Key="halfway/_firesteel-commit", Body=json.dumps(plan | {"version": 1})
    )
    assert count(place, "s3a://test/halfway") == 2
    assert names(s3, "halfway") == ["_SUCCESS", "a", "b"]


def test_an_object_that_changes_after_it_was_listed_is_refused(place, s3, tmp_path):
    s3.put_object(Bucket="test", Key="changing", Body="one\n")
    reading = """if True:
        import boto3, pyspark
        lines = pyspark.SparkContext().textFile("s3a://test/changing")
        lines.count()
        boto3.client("s3").put_object(Bucket="test", Key="changing", Body="two\\n")
        lines.collect()
    """
    assert "has changed since it was listed" in place.refusal(program(tmp_path, reading))


@pytest.mark.parametrize(
    ("bucket", "variables", "expected"),
    [
        (
            "test",
            {"AWS_SECRET_ACCESS_KEY": "swordfish"},
            "SignatureDoesNotMatch.*\nhint: check the credentials",
        ),
        (
            "test",
            {"AWS_ACCESS_KEY_ID": "swordfish"},
            "InvalidAccessKeyId.*\nhint: check the credentials",
        ),
        ("test", {"AWS_ACCESS_KEY_ID": None}, "one of S3's two keys is missing"),
        ("absent", {}, "NoSuchBucket.*\nhint: check the bucket's name"),
    ],
)
def test_a_wrong_key_or_bucket_is_refused_with_the_fix(place, bucket, variables, expected):
    for arguments in (["locality", f"s3a://{bucket}/x", 0], ["files", f"s3a://{bucket}/x"]):
        said = place.having(**variables).refusal(TRIAL, *arguments)
        assert re.search(expected, said) and "swordfish" not in said


def test_racing_and_killed_writers_leave_a_serial_delta_table(place):
    check_racing_writers(place, "s3a://test/raced-table")


def test_tables_last_from_one_application_to_the_next(place):
    place = place.having({"spark.master": "local-cluster[2,1,512]"})
    days = [
        place.answer(HERE / "programs/tables.py", "s3a://test/warehouse", day) for day in (1, 2)
    ]
    assert days == [[3, 2], [6, 4]]
