"""One import path that is part of the protocol between sites. The code for real sites is in `deploy`."""
