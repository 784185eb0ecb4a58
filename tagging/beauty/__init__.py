"""The flavour taggers of B mesons."""
