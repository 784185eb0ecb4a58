"""The resolution study of Tajima et al. (hep-ex/0301026), repeated on samples given as arrays."""
