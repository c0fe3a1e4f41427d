"""The steps of a trace, the step of each event, and how long each step took.

spans       gathers events of one sort from the pieces of a trace
markers     the events that mark steps
numbering   the steps that those make, each with a number of its own
calls       the calls of JAX's and TensorFlow's compiled functions
links       what caused each event, where that is not the event around it, with `rocm_threads` for AMD's GPUs
launches    the JAX call that launched each run of a program on the CPU
signs       what an op gives away of the purpose of its function or step
purposes    what each call is for, such as a gradient or an update
cycles      the turns in which a thread's calls repeat
iterations  which calls make up each step, where none is marked
from_calls  such steps, from the host's calls
from_runs   such steps, from a device's runs alone
input_waits the wait for a batch that comes before its step
contents    whether each step trains, its batches and its fingerprint
compiles    the compiles and retraces
activity    what each GPU or TPU core did during the steps
finding     the step of each event, in the first pass over a trace
rows        the rows of `trace_steps` and `trace_compiles`, and the warnings on steps, in the second
"""
