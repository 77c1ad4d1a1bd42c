"""Reads a user's own rule, goal, schedule or noise, so that it is refused where it would give a wrong number.

`bytecode` says which names a function reads and writes, on every branch. `reach` follows those names to all that the
code depends on. `memory` refuses code that remembers, and `attributes` refuses an assignment that nothing would read.
"""
