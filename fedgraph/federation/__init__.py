"""The round loop, the local training loop, and the runners that carry messages between them."""
