from functools import cache, partial

import pytest

from tests.runs.forked import Command
from tests.runs.toy import result_of, toy_arguments, write_recordings


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("recordings"))


@pytest.fixture(scope="session")
def start(recordings):
    """`start(out, method, *flags)` begins a toy run in a process of its own."""
    return lambda *arguments, before=None: Command(toy_arguments(recordings, *arguments), before)


@pytest.fixture(scope="session")
def launch(start):
    """The same, to its end. It must exit with `code`, unless that is None."""

    def call(*arguments, before=None, code=0):
        with start(*arguments, before=before) as command:
            done = command.finish()
        assert code in (None, done.returncode), done.stdout
        return done

    return call


@pytest.fixture(scope="session")
def unbroken(launch, tmp_path_factory):
    """The result of a method's toy run in one process."""

    @cache
    def result(method="apfl"):
        launch(out := tmp_path_factory.mktemp("unbroken"), method)
        return result_of(out)

    return result


@pytest.fixture
def here(cli, recordings):
    """A toy run in this process."""
    arguments = partial(toy_arguments, recordings)
    return lambda *given: cli(*arguments(*given))
