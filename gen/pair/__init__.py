"""The Υ(4S) and its two B mesons: which pairs a file asks for, and drawing them."""
