"""`staged`, for the engine, until it imports it from `gctutor.functions.program`."""

from gctutor.functions.program import staged

__all__ = ["staged"]
