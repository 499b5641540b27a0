# MediaPipe needs numpy < 2 and protobuf < 5, so extraction has an environment of its own.
VIDEO_VENV := .venv-video

.PHONY: video test-video
ONE_CORE_SUITES += test-video

video: $(VIDEO_VENV)/.installed

$(VIDEO_VENV)/.installed: pyproject.toml constraints-video.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info[:2] in [(3, 11), (3, 12)] else "MediaPipe needs Python 3.11 or 3.12. Name one, as in: make video PYTHON=python3.12")'
	$(PYTHON) -m venv $(VIDEO_VENV)
	$(call pip_install,$(VIDEO_VENV),constraints-video.txt) --editable '.[video]' pytest pytest-timeout
	touch $@

test-video: video
	$(VIDEO_VENV)/bin/pytest -q -m video tests/video
