"""Examples that the docs refer to. This file makes them win over an installed package of the same name."""
