"""Answers that SQL alone does not give. Each takes a `Database`, returns a table and draws nothing.

A question has a folder: `diff`, `critical_path`, `history` and `input_bottleneck`. The modules beside them are shared:

- `catalog` finds a named query, `computed` makes one of a Python function, and `rows` moves rows in and out.
- `standards` says how much noise to expect, and `inference` has the statistics.
"""
