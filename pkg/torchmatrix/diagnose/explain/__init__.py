"""Name the root cause in a build, import or run log."""

from torchmatrix.diagnose.explain.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
