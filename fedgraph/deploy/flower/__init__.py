"""Carries messages over Flower's fleet protocol, inside the `serve` and `join` processes.

Flower reads its settings from the environment as it is imported, so importing this package sets them first.
"""

import os

SETTINGS = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_LOG_LEVEL": "ERROR",
    # An upload expires after 180 s without a finished part. Two of these take 7 s at 0.3 Mbit/s.
    "FLWR_PRIVATE_MAX_ARRAY_CHUNK_SIZE": str(128 * 1024),
}

# A setting of the user's could switch a protection off.
for _name in [name for name in os.environ if name.startswith("FLWR_")]:
    del os.environ[_name]
os.environ.update(SETTINGS)
