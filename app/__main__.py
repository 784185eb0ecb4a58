"""`python -m y4s`."""

from y4s.cli import main

main()
