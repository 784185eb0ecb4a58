"""The `y4s` command: its sub-commands and the options that they share."""
