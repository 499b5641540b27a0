"""The folders, certificates and keys of a new federation."""
