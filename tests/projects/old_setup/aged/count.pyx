import numpy as np
cimport numpy as np


def mean(values, np.float extra):
    cdef np.ndarray[np.int_t, ndim=1] whole = np.array(values, dtype=np.int)
    cdef long total = whole.sum(), count = len(whole)
    return total / count + extra
