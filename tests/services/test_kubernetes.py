import json
import os
import re
import tempfile
from pathlib import Path

import images
import pytest
from conftest import s3_variables
from kit import (
    ELASTIC,
    HERE,
    PROGRAMS,
    PROJECT,
    TRIAL,
    Place,
    check_answer_with_a_kill,
    local_answer,
    script,
    until,
)

K = "spark.kubernetes."
IN_CLUSTER = {"spark.submit.deployMode": "cluster", "spark.driver.memory": "300m"}


@pytest.fixture(scope="module")
def place(kubernetes, state):
    """With no more rights than the Role that we ship."""
    with tempfile.TemporaryDirectory() as python, tempfile.TemporaryDirectory() as rust:
        images.with_python(Path(python), state / "cluster/busybox")
        script("kubernetes", "image", state, "firesteel", python)
        images.with_binary(Path(rust), TRIAL)
        script("kubernetes", "image", state, "trial", rust)
    kubernetes("apply", "-f", PROJECT / "deploy/kubernetes/role.yaml")
    (state / "token").write_text(kubernetes("create", "token", "firesteel"))
    settings = {
        "spark.master": "k8s://https://10.96.0.1",
        "spark.executor.memory": "300m",
        K + "container.image": "localhost/firesteel:test",
        K + "container.image.pullPolicy": "Never",
        K + "authenticate.driver.serviceAccountName": "firesteel",
        K + "authenticate.oauthTokenFile": state / "token",
        K + "authenticate.caCertFile": state / "cluster/ca.crt",
        K + "driver.request.cores": "100m",
        K + "executor.request.cores": "100m",
    }
    return Place([HERE / "scripts/kubernetes.sh", "run", state], settings)


@pytest.fixture(autouse=True)
def nothing_is_left(kubernetes):
    yield
    kubernetes("delete", "pods", "-l", "spark-role=driver", "--grace-period=1")
    kubernetes("delete", "secret", "given", "--ignore-not-found")
    until(lambda: not kubernetes("get", "pods,secrets", "-o", "name"))


@pytest.fixture
def answer_in_log(kubernetes):
    def read(run):
        assert run.wait() == 0, run.errors()
        log = kubernetes("logs", re.search(r"pod (\S+-driver) ", run.errors())[1])
        return json.loads(re.search(r"(?m)^[\[{0-9].*", log)[0])

    return read


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_the_local_answer(place, name):
    assert place.answer(*PROGRAMS[name], 0) == local_answer(name)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_killed_executor_is_replaced(place, name):
    check_answer_with_a_kill(place, name)


def test_a_kubeconfig_is_enough_and_a_deleted_pod_is_replaced(place, kubernetes, state):
    files = {K + "authenticate.oauthTokenFile": None, K + "authenticate.caCertFile": None}
    place = place.having(
        files | {"spark.master": "k8s://"}, KUBECONFIG=state / "cluster/admin.conf"
    )
    with place.start(TRIAL, "answer", 1.5) as run:
        run.until_it_says("under way")
        kubernetes("delete", "pods", "-l", "spark-exec-id=0", "--grace-period=1")
        until(lambda: kubernetes("get", "pods", "-l", "spark-exec-id=2", "-o", "name"))
        assert run.answer() == local_answer("rust")
        assert "executor 0 was deleted with pod" in run.errors()


def test_python_programs_run_in_cluster_mode(place, answer_in_log):
    extras = {
        "spark.files": HERE / "programs/modulus.txt",
        "spark.submit.pyFiles": HERE / "programs/arithmetic.py",
    }
    for name in ("rdd", "frames"):
        with place.having(IN_CLUSTER | extras).start(*PROGRAMS[name], 0) as run:
            assert answer_in_log(run) == local_answer(name)


def test_a_rust_program_runs_in_cluster_mode_from_an_image_that_has_nothing_else(
    place, answer_in_log
):
    place = place.having(IN_CLUSTER | {K + "container.image": "localhost/trial:test"})
    with place.start("local:///app", "answer", 0) as run:
        assert answer_in_log(run) == local_answer("rust")
    said = place.refusal("local:///app", "$(HOME)")
    assert "exited with status 1" in said and "told to fail" in said


def test_a_large_program_goes_by_an_object_store_which_pods_then_use(place, state, answer_in_log):
    assert "spark.kubernetes.file.upload.path" in place.having(IN_CLUSTER).refusal()
    # The cluster's network reaches no package server.
    script("s3", "fetch", state)
    s3 = ["env", "S3_ADDRESS=10.244.0.1:19000", HERE / "scripts/s3.sh"]
    script("kubernetes", "run", state, *s3, "up", state)
    try:
        place = place.having(
            IN_CLUSTER | {K + "file.upload.path": "s3a://test/uploads"}, **s3_variables(state)
        )
        with place.start(TRIAL, "files", "s3a://test/pods") as run:
            assert answer_in_log(run) == {"sum": 4999950000, "count": 100000}
        assert not list(state.glob("s3/data/test/uploads/*/*"))
    finally:
        script("s3", "down", state)


def test_settings_reach_pods_and_secrets_stay_out_of_their_specs(place, kubernetes, tmp_path):
    (template := tmp_path / "pod.yaml").write_text(
        "metadata: {labels: {from: template}}\n"
        "spec:\n  containers:\n  - name: own\n    env: [{name: A, value: b}]\n"
    )
    kubernetes("create", "secret", "generic", "given", "--from-literal=word=sesame")
    settings = {
        K + "executor.podTemplateFile": template,
        K + "executor.label.team": "ours",
        K + "executor.annotation.note": "a note",
        K + "executor.limit.cores": "1",
        K + "executor.secrets.given": "/given",
        K + "executor.secretKeyRef.WORD": "given:word",
        K + "executor.volumes.emptyDir.spare.mount.path": "/spare",
        "spark.executorEnv.PASSWORD": "swordfish",
        "spark.hadoop.fs.s3a.secret.key": "swordfish",
        "spark.executor.instances": 1,
    }
    with place.having(IN_CLUSTER | settings).start(*PROGRAMS["frames"], 60) as run:
        pid = until(lambda: min(run.executors(), default=0))
        specs = kubernetes("get", "pods", "-o", "json")
        assert "swordfish" not in specs
        pods = {it["metadata"]["labels"]["spark-role"]: it for it in json.loads(specs)["items"]}
        driver, executor = pods["driver"], pods["executor"]
        assert {"from": "template", "team": "ours"}.items() <= executor["metadata"][
            "labels"
        ].items()
        assert executor["metadata"]["annotations"]["note"] == "a note"
        assert executor["spec"]["containers"][0]["resources"]["limits"] == {
            "cpu": "1",
            "memory": "684Mi",
        }
        variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
        assert {"A=b", "WORD=sesame", "PASSWORD=swordfish"} <= set(variables)
        root = Path(f"/proc/{pid}/root")
        assert (root / "given/word").read_text() == "sesame" and (root / "spare").is_dir()
        assert not os.path.exists(root / "var/run/secrets")
        kubernetes("delete", f"pod/{driver['metadata']['name']}", "--grace-period=1")
        assert run.wait() == 1 and "the driver was deleted" in run.errors()


def test_pods_go_when_a_driver_outside_the_cluster_is_killed(place):
    with place.start(*PROGRAMS["rdd"], 60) as run:
        run.until_it_says("under way")
        run.process.kill()
        until(lambda: not run.executors())


def test_executors_come_and_go_with_the_work(place):
    assert place.having(ELASTIC).answer(TRIAL, "elastic") == [0, 3, 1, 0, 5]


def test_an_executor_that_outgrows_its_memory_is_reported_as_that(place):
    small = {"spark.executor.memory": "64m", "spark.executor.memoryOverhead": "200m"}
    said = place.having(small | {"spark.task.maxFailures": 1}).refusal(TRIAL, "hog")
    assert re.search("too much memory: pod .* had 264Mi", said.split("Error:")[1])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            {K + "container.image": "localhost/absent:test"},
            "has no image in pod.*localhost/absent.*\nhint: check",
        ),
        (IN_CLUSTER | {K + "container.image": "localhost/absent:test"}, "the driver has no image"),
        ({K + "container.image": None}, "set spark.kubernetes.container.image"),
        ({K + "namespace": "kube-system"}, "may not create pods or .* namespace kube-system"),
        ({K + "executor.label.bad": "not valid!"}, "Kubernetes says: .*not valid!"),
        (
            {"spark.master": "k8s://10.244.0.1:9"},
            "cannot reach the Kubernetes API server at 10.244.0.1:9",
        ),
        (
            {"spark.executor.memory": "900g", "spark.firesteel.resourceTimeout": "1s"},
            "no executor has come.*Insufficient memory.*\nhint: add nodes",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(place, settings, expected):
    assert re.search(expected, place.having(settings).refusal(*PROGRAMS["rdd"], 0))


def test_a_role_that_lacks_a_verb_is_named_before_anything_starts(place, kubernetes, tmp_path):
    role = (
        (PROJECT / "deploy/kubernetes/role.yaml")
        .read_text()
        .replace("name: firesteel", "name: weak")
    )
    kubernetes("apply", "-f", "-", input=role.replace("[create, list, delete]", "[create, list]"))
    (token := tmp_path / "token").write_text(kubernetes("create", "token", "weak"))
    said = place.having({K + "authenticate.oauthTokenFile": token}).refusal()
    assert "may not delete pods in" in said and "role.yaml" in said
