"""Checks for the exercises in the lessons."""
