"""The `fedgraph` command. Modules here import torch only inside a command, so `--help` is instant."""
