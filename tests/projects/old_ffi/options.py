import numpy as np

FACTOR = np.int(3)
