from tests.runs.conftest import here, launch, recordings, start, unbroken  # noqa: F401
