"""The version, for the records that outputs keep."""

VERSION = "0.1.0"
