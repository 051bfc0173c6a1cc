"""The graph and ML libraries against NetworkX and scikit-learn, on their data and on random data.

`cargo test` builds the program that these drive, `tests/models/examples/answer`.
"""

import json
import random
import subprocess

import networkx as nx
import numpy as np
import pytest
from conftest import MASTERS, TARGET
from numpy.testing import assert_allclose
from sklearn import cluster, datasets, decomposition, linear_model, metrics, preprocessing

PROGRAM = TARGET / "debug/examples/answer"


@pytest.fixture
def answer():
    """The answer on both masters, and with an executor killed, which must all be the same."""
    assert PROGRAM.exists(), "run `cargo build -p firesteel-models --example answer` first"

    def answer(**work):
        answers = []
        for master in MASTERS:
            request = json.dumps({"master": master, "kill": "cluster" in master, **work})
            done = subprocess.run(PROGRAM, input=request, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            answers += json.loads(done.stdout)
        assert len(answers) >= 3 and all(each == answers[0] for each in answers)
        return answers[0]

    return answer


def randomly_weighted(graph, seed, spacing=1):
    draws = random.Random(seed)
    for *_, attributes in graph.edges(data=True):
        attributes["weight"] = draws.choice([0, 1, 2, draws.random()])
    return nx.relabel_nodes(graph, lambda node: node * spacing)


GRAPHS = {
    "karate club": nx.karate_club_graph,
    "les miserables": lambda: nx.convert_node_labels_to_integers(nx.les_miserables_graph()),
    "southern women": lambda: nx.convert_node_labels_to_integers(nx.davis_southern_women_graph()),
    "sparse directed": lambda: randomly_weighted(nx.gnm_random_graph(300, 330, 1, True), 1),
    "loops and repeats": lambda: randomly_weighted(nx.scale_free_graph(200, seed=2), 2, 2**55 + 1),
    "planted groups": lambda: randomly_weighted(nx.planted_partition_graph(6, 20, 0.5, 0.01, 3), 3),
}


@pytest.fixture(params=GRAPHS)
def graph(request):
    return GRAPHS[request.param]()


@pytest.fixture
def on_graph(answer, graph, tmp_path):
    path = tmp_path / "edges.txt.gz"
    for *_, attributes in graph.edges(data=True):
        attributes.setdefault("weight", 1)
    nx.write_weighted_edgelist(graph, path)
    given = {"path": str(path), "vertices": list(graph), "is_directed": graph.is_directed()}
    given["partitions"] = 2 + len(graph) % 3
    return lambda algorithm: dict(answer(graph=given | {"algorithm": algorithm}))


def simple(graph):
    graph = nx.Graph(graph)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    return graph


@pytest.mark.parametrize("personalised", [False, True])
def test_page_rank(graph, on_graph, personalised):
    jumps = dict(zip(list(graph)[3:30:9], [1, 0.5, 4], strict=True)) if personalised else None
    damping = 0.6 if personalised else 0.85
    expected = nx.pagerank(graph, damping, jumps, 1000, 1e-8 / len(graph), weight=None)
    settings = {"damping": damping, "tolerance": 1e-8, "jumps": jumps and list(jumps.items())}
    # Both stop after the same round, so they agree far within the tolerance.
    assert on_graph({"page_rank": settings}) == pytest.approx(expected, rel=0, abs=1e-13)


def test_connected_components(graph, on_graph):
    components = nx.connected_components(simple(graph))
    assert on_graph("components") == {node: min(each) for each in components for node in each}


def test_triangle_counts(graph, on_graph):
    assert on_graph("triangles") == nx.triangles(simple(graph))


def test_shortest_paths(graph, on_graph):
    sources = sorted(graph, key=lambda node: -len(graph[node]))[1:4]
    expected = nx.multi_source_dijkstra_path_length(graph, sources)
    found = on_graph({"shortest_paths": {"sources": sources}})
    routes = {node: route for node, route in found.items() if route}
    assert {node: route["distance"] for node, route in routes.items()} == pytest.approx(expected)
    for node, route in routes.items():
        way = [node]
        while (previous := routes[way[0]]["previous"]) is not None:
            assert previous not in way
            way.insert(0, previous)
        assert way[0] in sources
        assert nx.path_weight(graph, way, "weight") == pytest.approx(route["distance"])


def scrambled(node):
    """The order in which Firesteel breaks ties. NetworkX goes by the order of the nodes."""
    mixed = (node + 1) * 0xBF58476D1CE4E5B9 % 2**64
    mixed = (mixed ^ mixed >> 29) * 0x94D049BB133111EB % 2**64
    return mixed ^ mixed >> 32


def test_label_propagation(graph, on_graph):
    ordered = nx.empty_graph(sorted(graph, key=scrambled))
    ordered.add_edges_from(simple(graph).edges)
    expected = nx.community.label_propagation_communities(ordered)
    found = nx.utils.groups(on_graph("communities")).values()
    assert sorted(map(sorted, found)) == sorted(map(sorted, expected))


def mostly_zeros(x, y):
    return x * (np.random.default_rng(0).random(x.shape) < 0.15), y


def shipped(load):
    return lambda: load(return_X_y=True)


DATA = {
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True, scaled=False),
    "breast cancer": shipped(datasets.load_breast_cancer),
    "iris": shipped(datasets.load_iris),
    "wine": shipped(datasets.load_wine),
    "digits": lambda: tuple(part[:300] for part in datasets.load_digits(return_X_y=True)),
    "numbers": lambda: datasets.make_regression(2500, 7, noise=30, bias=50, random_state=1),
    "sparse numbers": lambda: mostly_zeros(*datasets.make_regression(600, 30, random_state=2)),
    "classes": lambda: datasets.make_classification(2500, 6, flip_y=0.1, random_state=3),
    "sparse classes": lambda: mostly_zeros(*datasets.make_classification(600, 30, random_state=4)),
    "seven classes": lambda: datasets.make_blobs(300, 6, centers=7, cluster_std=5, random_state=5),
    "blobs": lambda: datasets.make_blobs(2200, 4, centers=12, cluster_std=0.2, random_state=6),
}


@pytest.fixture
def fit(answer, tmp_path):
    def fit(x, y, **algorithm):
        path = str(tmp_path / "rows.svm")
        datasets.dump_svmlight_file(x, y, path, comment="for a test")
        return answer(learning={"path": path, "features": x.shape[1], "algorithm": algorithm})

    return fit


def scales(x, standardise):
    return preprocessing.StandardScaler().fit(x).scale_ if standardise else 1


@pytest.mark.parametrize(
    ("data", "l2", "standardise", "intercept"),
    [
        ("diabetes", 0, True, True),
        ("diabetes", 0.1, True, True),
        ("diabetes", 0.1, False, False),
        ("numbers", 0.5, False, True),
        ("sparse numbers", 0.01, True, False),
    ],
)
def test_linear_regression(fit, data, l2, standardise, intercept):
    x, y = DATA[data]()
    found = fit(x, y, linear={"l2": l2, "standardise": standardise, "intercept": intercept})
    scale = scales(x, standardise)
    peer = linear_model.Ridge(l2 * len(y), fit_intercept=intercept, solver="svd").fit(x / scale, y)
    predicted = peer.predict(x / scale)
    assert found["converged"]
    assert_allclose(found["weights"], peer.coef_ / scale, rtol=1e-5, atol=1e-6)
    assert_allclose(found["intercept"], peer.intercept_, rtol=1e-5)
    assert_allclose(found["predicted"], predicted, atol=1e-4)
    error = metrics.mean_squared_error(y, predicted)
    assert_allclose(found["loss"], (error + l2 * peer.coef_ @ peer.coef_) / 2, rtol=1e-9)
    scores = error**0.5, metrics.mean_absolute_error(y, predicted), metrics.r2_score(y, predicted)
    assert_allclose([found["rmse"], found["mae"], found["r2"]], scores, rtol=1e-6)


@pytest.mark.parametrize(
    ("data", "l2", "standardise", "intercept"),
    [
        ("breast cancer", 0.01, True, True),
        ("iris", 0.05, False, True),
        ("wine", 0.1, True, True),
        ("classes", 0.001, False, False),
        ("sparse classes", 0, True, True),
        ("seven classes", 0.1, True, True),
    ],
)
def test_logistic_regression(fit, data, l2, standardise, intercept):
    x, y = DATA[data]()
    settings = {"l2": l2, "standardise": standardise, "intercept": intercept}
    found = fit(x, y, logistic=settings | {"classes": np.unique(y).tolist()})
    scale, weakness = scales(x, standardise), 1 / (l2 * len(y)) if l2 else np.inf
    peer = linear_model.LogisticRegression(
        C=weakness, fit_intercept=intercept, solver="newton-cg", tol=1e-10, max_iter=1000
    ).fit(x / scale, y)
    chances = peer.predict_proba(x / scale)
    assert found["converged"]
    assert_allclose(np.array(found["weights"]) * scale, peer.coef_, atol=1e-5)
    assert_allclose(found["intercepts"], peer.intercept_, atol=1e-4)
    assert_allclose(found["probabilities"], chances[:10], atol=1e-6)
    assert found["predicted"] == peer.predict(x / scale).tolist()
    scores = peer.score(x / scale, y), metrics.log_loss(y, chances)
    assert_allclose([found["accuracy"], found["log_loss"]], scores, rtol=1e-5)


@pytest.mark.parametrize(("data", "k"), [("iris", 3), ("digits", 10), ("sparse numbers", 4)])
def test_k_means_from_the_same_centres(fit, data, k):
    x, y = DATA[data]()
    # The noise parts the ties of data that has few decimals.
    start = x[:: len(x) // k][:k] + np.random.default_rng(0).normal(0, 0.01, (k, x.shape[1]))
    found = fit(x, y, lloyd={"centres": start.tolist()})
    peer = cluster.KMeans(k, init=start, tol=0).fit(x)
    assert found["converged"] and found["predicted"] == peer.labels_.tolist()
    assert_allclose(found["centres"], peer.cluster_centers_, atol=1e-9)
    assert_allclose(found["loss"], peer.inertia_, rtol=1e-9)


@pytest.mark.parametrize(("data", "k"), [("iris", 3), ("digits", 10), ("blobs", 12)])
def test_k_means_seeds_as_well_as_k_means_plus_plus(fit, data, k):
    x, y = DATA[data]()
    found = fit(x, y, k_means={"k": k, "seed": 1})
    losses = [cluster.KMeans(k, n_init=1, random_state=seed).fit(x).inertia_ for seed in range(9)]
    assert found["converged"] and found["loss"] <= 1.03 * np.median(losses)
    assert found["predicted"] == metrics.pairwise_distances_argmin(x, found["centres"]).tolist()


def vectors(pairs):
    return np.array([vector for _, vector in sorted(pairs)])


def test_als_of_a_full_matrix_finds_its_truncated_svd(fit):
    x, y = DATA["iris"]()
    found = fit(x, y, als={"rank": 2, "l2": 1e-9, "iterations": 10})
    svd = decomposition.TruncatedSVD(2, algorithm="arpack", random_state=0)
    expected = svd.inverse_transform(svd.fit_transform(x))
    assert_allclose(vectors(found["users"]) @ vectors(found["items"]).T, expected, atol=1e-4)
    assert_allclose(found["rmse"], metrics.mean_squared_error(x, expected) ** 0.5, rtol=1e-6)


def test_als_with_gaps_ends_on_a_ridge_regression_for_each_item(fit):
    draws = np.random.default_rng(7)
    x = draws.integers(1, 6, (300, 8)) * (draws.random((300, 8)) < np.linspace(0.2, 1, 8))
    found = fit(x, np.zeros(len(x)), als={"rank": 6, "l2": 0.1, "iterations": 2})
    users, items = vectors(found["users"]), vectors(found["items"])
    for column, item in zip(x.T, items, strict=True):
        peer = linear_model.Ridge(0.1 * np.count_nonzero(column), fit_intercept=False)
        assert_allclose(item, peer.fit(users[column > 0], column[column > 0]).coef_, atol=1e-9)
    lengths = (users**2).sum(1)[:, None] + (items**2).sum(1)
    assert_allclose(found["loss"], ((users @ items.T - x) ** 2 + 0.1 * lengths)[x > 0].mean())
