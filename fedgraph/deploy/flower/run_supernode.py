"""`flower-supernode`, made to exit when it gives up.

After an error on its connection, Flower's own command returns but lives on in a thread, connected to nobody.
"""

import os

from flwr.supernode.cli import flower_supernode

if __name__ == "__main__":
    flower_supernode()
    os._exit(1)
