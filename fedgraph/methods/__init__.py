"""One file per federated method, with its client half and its server half."""
