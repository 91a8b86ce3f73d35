cdef extern from "kernel.hpp":
    int block_size()


def size():
    return block_size()
