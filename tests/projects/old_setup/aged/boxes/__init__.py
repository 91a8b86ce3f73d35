import numpy as np

ONES = np.ones(2, np.float)
