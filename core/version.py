"""The release's number, which every stored file records."""

VERSION = "0.2.0"
