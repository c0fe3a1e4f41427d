"""The questions on devices that take arithmetic on intervals, which in SQL would be a sort for each operation.

idle_time    why a GPU or TPU was idle
host_time    what the host did while no device had anything to run
collectives  what communication cost, with `instruction_text` for a TPU's trace that lacks its programs
arrays       the rows of a statement as NumPy arrays, by device or by profile
"""
