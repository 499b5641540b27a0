import numpy as np
import pytest
import torch

from fedgraph.methods.cf_stgat.cluster_state import ClusterState
from fedgraph.methods.cf_stgat.clustering import cluster, embed, nearest, standardise
from fedgraph.methods.cf_stgat.descriptors import describe
from fedgraph.methods.cf_stgat.fusion import adaptive_gamma, fuse, similarities
from fedgraph.methods.cf_stgat.settings import CFSTGATSettings
from fedgraph.methods.clustering.membership import default_clusters, track_stability
from fedgraph.models.stgat import STGAT
from tests.federation.toy import toy_task
from tests.methods.helpers import vector


def test_the_descriptors_of_two_heads():
    model = toy_task().template
    trained, received = {"embed.weight": vector(1, 3, 0, 8)}, {"embed.weight": vector(1, 1, 1, 1)}
    assert describe("moments", model, trained, received).tolist() == [2, 4, 1, 4]
    assert describe("flat", model, trained, received).tolist() == [1, 3, 0, 8]
    assert describe("update-moments", model, trained, received).tolist() == [1, 3, 1, 4]
    assert describe("update-flat", model, trained, received).tolist() == [0, 2, -1, 7]
    direction = describe("update-direction", model, trained, received)
    assert direction == pytest.approx(np.array([0, 2, -1, 7]) / 54**0.5)
    assert describe("update-direction", model, received, received).tolist() == [0, 0, 0, 0]


def test_the_published_stgat_has_384_moments():
    model = STGAT("ntu25", 60, "paper", backend="reference")
    assert describe("moments", model, model.state_dict(), {}).shape == (384,)


def test_z_scores_by_feature_and_by_client():
    rows = np.array([[0.1, 1, 10], [0.1, 3, 30], [0.1, 2, 20]])
    np.testing.assert_allclose(
        standardise(rows, "feature") / 1.5**0.5, [[0, -1, -1], [0, 1, 1], [0, 0, 0]], atol=1e-12
    )
    np.testing.assert_allclose(standardise(np.array([[0.0, 2], [50, 10]]), "client"), [[-1, 1], [1, -1]])


@pytest.mark.parametrize("variance", [0.3, 0.9, 1.0])
def test_the_embedding_is_the_fewest_eigenvectors_that_hold_the_variance(variance):
    rows = np.random.default_rng(0).normal(size=(12, 7))
    scores = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(scores.T @ scores / 12))
    count = next(d for d in range(1, 8) if values[:d].sum() >= (variance - 1e-12) * values.sum())
    np.testing.assert_allclose(
        abs(embed(rows, "feature", variance)), abs(scores @ vectors[:, :count]), atol=1e-9
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("zscore", ["feature", "client"])
def test_there_are_no_more_clusters_than_distinct_descriptors(zscore):
    same, other = [0.1, 0.7, 0.3], [0.9, 0.2, 0.3]
    assert cluster(np.array([same]), 4, zscore, 0.9, seed=0) == [0]
    assert cluster(np.array([same] * 3), 4, zscore, 0.9, seed=0) == [0, 0, 0]
    assert cluster(np.array([same, other, same, other, other]), 4, zscore, 0.9, seed=0) == [0, 1, 0, 1, 1]


def test_no_feature_decides_the_nearest_centroid_by_its_units():
    centroids, scale = np.array([[0.0, 0], [1000, 1]]), np.array([[1e-3, 1]])
    assert nearest(np.array([400, 1.0]), centroids, "feature", scale) == 1


def test_similarities_are_never_negative_undefined_or_all_zero():
    centroids = np.array([[2.0, 0], [-1, 0], [0, 0]])
    assert similarities(centroids, np.array([3.0, 4]), "clamp") == pytest.approx([0.6, 0, 1])
    assert similarities(centroids, np.array([3.0, 4]), "shift") == pytest.approx([0.8, 0.2, 1])
    assert similarities(centroids, np.array([1e-17, 0]), "clamp").tolist() == [1, 1, 1]
    assert similarities(centroids[:2], np.array([0.0, 1]), "clamp").tolist() == [1, 1]
    assert similarities(0 * centroids, np.zeros(2), "clamp").tolist() == [1, 1, 1]


def test_fusion_keeps_the_weighted_mean_and_shrinks_every_distance():
    before = torch.randn(3, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    alphas = vector(0.5, 0.2, 0.3)
    reference, models = fuse([{"w": row} for row in before], alphas.tolist(), gamma=0.2)
    after = torch.stack([model["w"] for model in models])
    torch.testing.assert_close(alphas @ after, alphas @ before)
    torch.testing.assert_close(reference["w"], alphas @ before)
    torch.testing.assert_close(torch.pdist(after), 0.8 * torch.pdist(before))


@pytest.mark.parametrize(
    ("disagreements", "gamma"), [([7], 0.2), ([0, 7], 0.2), ([1, 3, 3], 0.3), ([1, 99], 0.5), ([99, 1], 0.1)]
)
def test_adaptive_gamma(disagreements, gamma):
    assert adaptive_gamma(0.2, disagreements) == pytest.approx(gamma)


@pytest.mark.parametrize("matching", ["members", "centroids"])
def test_clusters_found_in_another_order_keep_their_numbers(matching):
    settings = CFSTGATSettings(clusters=3, matching=matching)
    descriptors = {str(i): np.array([i % 3 + 0.01 * i, (i % 3) ** 2]) for i in range(7)}
    first, _ = ClusterState().reclustered(descriptors, settings, number=1, seed=0)
    del descriptors["0"]
    second, record = first.reclustered(descriptors, settings, number=2, seed=1)
    assert second.membership == first.membership == {str(i): i % 3 for i in range(7)}
    assert (record["ari"], record["churn"]) == (1, 0)


def test_stability_covers_the_clients_in_both_clusterings():
    before, after = {"a": 0, "b": 0, "c": 1, "d": 1, "gone": 2}, {"a": 0, "b": 1, "c": 1, "d": 1, "new": 2}
    history, record = track_stability({}, before, after, 3)
    assert (record["ari"], record["churn"]) == (0, 0.25)
    assert record["transition"] == [[1, 1, 0], [0, 2, 0], [0, 0, 0]]
    _, record = track_stability(history, before, before, 3)
    assert record["stability"] == {
        "ari": {"mean": 0.5, "std": 0.5},
        "churn": {"mean": 0.125, "std": 0.125},
        "transition": [[0.75, 0.25, 0], [0, 1, 0], [0, 0, 1]],
    }


def test_the_default_number_of_clusters():
    assert [default_clusters(clients) for clients in (1, 2, 3, 7, 1000)] == [1, 1, 2, 4, 4]
