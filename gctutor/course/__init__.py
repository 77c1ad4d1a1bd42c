"""Tools that work on the lessons as files."""
