from .count import mean

__all__ = ["mean"]
__version__ = "0.2-cuda_final"
