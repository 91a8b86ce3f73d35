# Extensions in C for torch 0.4 and before.

ffi:
  api: torch.utils.ffi
  last: "0.4.1"
  port: Rewrite the binding for torch.utils.cpp_extension
  mend: torch.utils.ffi and the TH and THC tensors of C are supplied over cffi
  # The first line of the package that torch generated, which some projects have committed.
  rewrite: {'^from torch\.utils\.ffi import _wrap_function\b': 'from ._th import _wrap_function'}
