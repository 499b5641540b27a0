"""Where the Flower app finds its relays.

The coordinator sends the app, and each site runs it against its own installation. Every release must
therefore keep this path, or parties of different versions could not even report that they differ.
"""

from fedgraph.deploy.flower import relays as relays
