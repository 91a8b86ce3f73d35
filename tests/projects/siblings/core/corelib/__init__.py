import os

ANSWER = 42
INCLUDE = os.path.dirname(__file__)
