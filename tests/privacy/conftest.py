from tests.runs.conftest import here, launch, recordings, start  # noqa: F401
