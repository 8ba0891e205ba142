"""`python -m mercygen`."""

from mercygen.cli import main

main()
