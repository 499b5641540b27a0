"""`python -m fedgraph`, which is also what `torchrun -m fedgraph` starts."""

from fedgraph.cli.app import main

if __name__ == "__main__":
    main()
