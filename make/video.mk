# MediaPipe needs numpy < 2 and protobuf < 5, so extraction has an environment of its own.
VIDEO_VENV := .venv-video

.PHONY: video test-video
SLOW_SUITES += test-video

video: $(VIDEO_VENV)/.installed

$(VIDEO_VENV)/.installed: pyproject.toml constraints-video.txt
	$(PYTHON) -m venv $(VIDEO_VENV)
	$(VIDEO_VENV)/bin/pip install --quiet --constraint constraints-video.txt --editable '.[video]' pytest pytest-timeout
	touch $@

test-video: video
	$(VIDEO_VENV)/bin/pytest -q -m video tests/video
