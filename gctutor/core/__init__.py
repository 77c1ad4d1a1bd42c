"""Errors, checks on input, and small numerical helpers."""

from gctutor.core.display import escape_unprintable_output

escape_unprintable_output()  # here, since every result's module imports this package
