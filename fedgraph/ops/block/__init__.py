"""A whole block of STGAT as one operator, for a GPU."""
