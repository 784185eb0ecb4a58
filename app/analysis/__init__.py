"""Feeds samples to the fits, the training and calibration of taggers, and the validation."""
