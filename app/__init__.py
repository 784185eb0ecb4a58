"""Monte Carlo of Υ(4S) → B B̄ at a B factory."""
