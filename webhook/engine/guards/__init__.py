"""Keeps policy from breaking a valid object.

`rules` explains a row, `table` lists the files of rows, and `check` acts on them. What is wrong in any object,
such as a negative timeout, is refused when the policy is loaded instead.
"""
