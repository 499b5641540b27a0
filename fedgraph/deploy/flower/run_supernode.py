"""`flower-supernode`, made to exit once it has lost its connection.

After an error on its connection, Flower's own command returns, but a thread keeps its process alive.
"""

import os

from flwr.supernode.cli import flower_supernode

if __name__ == "__main__":
    flower_supernode()
    os._exit(1)
