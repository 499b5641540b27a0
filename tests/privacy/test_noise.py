import math
import stat

import numpy as np
import pytest
import torch

from fedgraph.config import RunConfig
from fedgraph.config.privacy import PrivacyConfig
from fedgraph.errors import InputError
from fedgraph.federation.payload import digest
from fedgraph.privacy.accounting import noise_multiplier
from fedgraph.privacy.differential import DifferentiallyPrivate
from fedgraph.privacy.noise import Release, SecretNoise
from fedgraph.privacy.wrapper import VECTOR
from fedgraph.runs.protection import protected
from tests.federation.toy import toy_task, toy_trainer
from tests.privacy.checks import check_noise, noise_in
from tests.privacy.toy import client_of, person, plain, private, run

SIGMA = noise_multiplier(8, 1e-5, toy_task().train.rounds)


@pytest.fixture
def secret(tmp_path):
    """With a fixed key, so that the statistical tests always end the same way."""
    (tmp_path / "key").write_bytes(bytes(range(32)))
    return SecretNoise(tmp_path / "key", "run")


def test_a_client_alone_adds_all_the_noise(secret):
    check_noise(private(noise=secret), SIGMA)


def test_under_secure_aggregation_the_fewest_clients_of_a_round_add_it_together(secret):
    check_noise(private(noise=secret, secure_aggregation=True, min_contributors=4), SIGMA / math.sqrt(4))


def test_the_noise_follows_from_the_secret_key_and_not_from_the_seed(tmp_path):
    def drawn(key):
        return noise_in(private(noise=SecretNoise(tmp_path / key, "run")), rounds=4).ravel()

    first = drawn("first")
    assert np.array_equal(first, drawn("first"))
    assert abs(np.corrcoef(first, drawn("second"))[0, 1]) < 0.4
    assert stat.S_IMODE((tmp_path / "first").stat().st_mode) == 0o600


def test_only_an_exact_repeat_shares_noise_and_its_charge(secret):
    charged = []
    noise = SecretNoise(secret.key_file, "run", lambda release, round_number: charged.append(release))

    def noise_of(people=(0,), model="initial", context=""):
        method = private(noise=noise, kind=lambda *given, **_: DifferentiallyPrivate(*given, context))
        trainer = toy_trainer(method.task, client_of({str(each): person(each) for each in people}))
        message = {"model": method.task.random_weights(model)}
        return tuple(
            (
                method.train(trainer, message, {})[0][VECTOR] - method.exact_sum(trainer, message, {})[0]
            ).tolist()
        )

    drawn = [
        noise_of(),
        noise_of(),
        noise_of(people=(0, 1)),
        noise_of(model="other"),
        noise_of(context="other"),
    ]
    assert (drawn[0], charged[0]) == (drawn[1], charged[1])
    assert len(set(drawn)) == len(set(charged)) == 4


def test_a_states_digest_cannot_be_recomputed_from_the_clips(tmp_path):
    def state_digest(key):
        method = private("apfl", toy_task(rounds=1), SecretNoise(tmp_path / key, "run"))
        return digest(run(method, [client_of({"only": person(0)})]).client_state(0))

    assert state_digest("first") == state_digest("first") != state_digest("second")


def test_a_damaged_key_is_refused(secret):
    secret.key_file.write_bytes(b"")
    with pytest.raises(InputError, match="Delete it"):
        secret.key_for(Release("north", 1, ""))


def test_the_server_uses_only_the_sum_of_the_vectors():
    def model(tamper):
        clients = [client_of({"only": person(at)}, at) for at in range(3)]
        method = private("fedadam", toy_task(rounds=1))
        return digest(run(method, clients, tamper=tamper).state)

    def masked(request, response):
        if VECTOR in response.reply:
            mask = torch.full_like(response.reply[VECTOR], 2**62 + 12345)
            response.reply[VECTOR] = response.reply[VECTOR] + mask * (1, 2, -3)[request.client]
        return response

    assert model(masked) == model(lambda request, response: response)


def test_a_simulations_noise_depends_on_its_settings_but_not_on_its_threads():
    def model(**values):
        config = RunConfig(method={"name": "fedavg"}, privacy=PrivacyConfig(8, clip_norm=0.1), **values)
        method = protected(plain("fedavg", toy_task(rounds=1)), config, {}, None, None)
        return digest(run(method, [client_of({"only": person(0)})]).state)

    assert model() == model(threads=2) != model(seed=1)
