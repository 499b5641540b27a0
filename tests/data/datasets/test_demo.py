import numpy as np
from sklearn.linear_model import RidgeClassifier

from fedgraph.config.data import DataConfig, PreprocessConfig
from fedgraph.data.datasets.demo.dataset import generate_clips
from fedgraph.data.federated import load_federated_data
from fedgraph.data.transforms.preprocess import Preprocessor


def test_it_is_synthetic_repeatable_and_shaped_like_mmasd():
    data = load_federated_data(DataConfig(), seed=3)
    assert data.synthetic
    assert np.array_equal(next(generate_clips()).coordinates.astype(np.float32), data.store.clip(0))
    classes = {
        c.name: (set(data.store.labels[c.train]), set(data.store.labels[c.test])) for c in data.clients
    }
    themes = {"robotic": {0, 1, 2, 3}, "rhythm": {4, 5, 6, 7}, "yoga": {8, 9, 10}}
    assert classes == {theme: (labels, labels) for theme, labels in themes.items()}


def test_bodies_do_what_the_class_says():
    store = load_federated_data(DataConfig(), 0).store

    def heights(name, joint):
        """The lowest and highest place of a joint over the left ankle, averaged over a class's clips."""
        clips = (store.clip(i)[0, :, :, 1] for i in np.flatnonzero(store.labels == store.classes.index(name)))
        above = [clip[:, store.layout.find(joint)] - clip[:, 14] for clip in clips]
        return np.mean([(values.min(), values.max()) for values in above], axis=0)

    standing = heights("arm_swing", "pelvis")[0]
    assert heights("drumming", "pelvis")[1] < 0.3 * standing
    assert heights("frog_pose", "pelvis")[0] < heights("squat", "pelvis")[0] < 0.8 * standing
    assert heights("tree_pose", "right_ankle")[1] > 0.2
    assert heights("tree_pose", "left_hand")[1] > heights("tree_pose", "head")[1]


def test_a_linear_model_learns_it_but_not_perfectly():
    data = load_federated_data(DataConfig(clients_by="iid", clients=1), 0)
    preprocessor = Preprocessor(PreprocessConfig(frames=8, persons=1), data.layout)
    features = preprocessor.batch(map(data.store.clip, range(len(data.store)))).reshape(len(data.store), -1)
    (client,), labels = data.clients, data.store.labels
    model = RidgeClassifier().fit(features[client.train], labels[client.train])
    assert 0.5 < model.score(features[client.test], labels[client.test]) < 0.95
