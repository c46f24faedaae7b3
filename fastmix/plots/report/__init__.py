"""The HTML report: one self-contained page for any fit."""
