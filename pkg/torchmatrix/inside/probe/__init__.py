"""Steps that only look: at the interpreter, its GPUs, its modules and its libraries."""
