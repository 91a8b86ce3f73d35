# What torch, NumPy and Python have removed from under a project's own modules.

async-argument:
  of: Python
  last: "3.6"
  api: '`async=` as an argument'
  port: Write non_blocking=
  mend: '`async=` became `non_blocking=`'
  rewrite: {'([(,]\s*)async(\s*=)': '\1non_blocking\2'}
old-function:
  last: "1.4.0"
  api: an autograd.Function that is called as an instance
  port: Make forward and backward static, and call `apply`
  mend: an old-style autograd.Function runs through a static one, with a copy of its instance for each call
  function_base: _InstanceFunction
  helper: instance_function.py
six:
  kind: module
  name: 'torch\._six'
  last: "1.13.1"
  port: Use the standard library (str, math.inf, collections.abc)
  mend: names of torch._six became the standard library's
  moved:
    'torch\._six\.string_classes': (str, bytes)
    'torch\._six\.(inf|nan)': 'math:\1'
    'torch\._six\.container_abcs': 'collections.abc:'
    'torch\._six\.int_classes': int
    'torch\._six\.PY37?': "True"
    'torch\._six\.PY2': "False"
    'torch\._six': ""
six-names:
  last: "1.8.1"
  port: Use the standard library (collections.abc, int)
  mend: names that torch._six lost became the standard library's
  moved:
    'torch\._six\.container_abcs': 'collections.abc:'
    'torch\._six\.int_classes': int
    'torch\._six\.(queue|builtins)': '\1:'
    'torch\._six\.imap': map
    'torch\._six\.FileNotFoundError': 'builtins:FileNotFoundError'
    'torch\._six\.StringIO': 'io:StringIO'
tensor-class-name:
  last: "0.3.1"
  api: a tensor's dtype read from the name of its class
  port: Read `tensor.type()` or `tensor.dtype`
  mend: a tensor's dtype is read from `.type()`, since its class no longer has it in its name
  rewrite:
    '(["''](?:Float|Double|Half|Long|Int|Short|Char|Byte)(?:Tensor)?["''] (?:not )?in )type\((\w+)\)\.__name__':
      '\1(\2.type() if hasattr(\2, "is_cuda") else type(\2).__name__)'
scalar-index:
  last: "0.4.1"
  api: '`loss.data[0]` of a tensor with no dimensions'
  port: Write `loss.item()`
  mend: '`loss.data[0]` also takes a tensor with no dimensions'
  rewrite: {'(?<![\w.])([\w.]*(?i:loss)\w*)\.data\[0\]': '\1.data[0 if \1.data.ndim else ...]'}
torch-moved:
  last: "1.9.1"
  api: a private name of torch or torchvision
  port: Import it from where it is now
  mend: names that torch and torchvision have moved are imported from where they are now
  moved:
    'torchvision\.models\.utils\.load_state_dict_from_url': 'torch.hub:load_state_dict_from_url'
    'torch\.nn\.modules\.linear\._LinearWithBias': 'torch.nn.modules.linear:NonDynamicallyQuantizableLinear'
    'torch\.utils\.data\.dataloader\.DataLoaderIter': 'torch.utils.data.dataloader:_BaseDataLoaderIter'
    'torch\.utils\.model_zoo\._download_url_to_file': 'torch.hub:download_url_to_file'
cython-float-argument:
  of: NumPy
  last: "1.23"
  api: '`np.float` as a type in Cython'
  port: Write double
  mend: '`np.float` as a type in Cython became double'
  files: &cython '\.(pyx|pxd|pxi)$'
  rewrite: {'\b(?:np|numpy)\.float(?= +(?!if\b|else\b|or\b|and\b|for\b|in\b|is\b)[A-Za-z_])': double}
cython-numpy-types:
  of: NumPy
  last: "1.26"
  api: '`np.int_t` in Cython'
  port: Write np.npy_long, or np.int64_t
  mend: '`np.int_t` and `np.uint_t` in Cython became the C long types that they stood for'
  files: *cython
  rewrite: {'\b(c?np|numpy)\.(u?)int_t\b': '\1.npy_\2long'}
numpy-aliases:
  of: NumPy
  last: "1.19"
  api: '`np.float` and its like'
  port: Write float, int, bool, object or str
  mend: '`np.float` and its like became the built-in types that they stood for'
  files: &python_and_cython '\.(py|pyx|pxi)$'
  moved:
    'numpy\.(float|int|complex|object|str)': 'builtins:\1'
    'numpy\.unicode': 'builtins:str'
    'numpy\.bool': 'numpy:bool_'
    'numpy\.typeDict': 'numpy:sctypeDict'
numpy-2-names:
  of: NumPy
  last: "1.26"
  api: a name that NumPy 2 removed
  port: Use the name that it stood for
  mend: names that NumPy 2 removed became those that they stood for
  files: *python_and_cython
  moved:
    'numpy\.(?:Inf|Infinity|infty|PINF)': 'numpy:inf'
    'numpy\.NINF': float("-inf")
    'numpy\.(?:NaN|NAN)': 'numpy:nan'
    'numpy\.float_': 'numpy:float64'
    'numpy\.(?:complex_|cfloat)': 'numpy:complex128'
    'numpy\.string_': 'numpy:bytes_'
    'numpy\.unicode_': 'numpy:str_'
    'numpy\.bool8': 'numpy:bool_'
    'numpy\.(u?)int0': 'numpy:\1intp'
    'numpy\.(cum)?product': 'numpy:\1prod'
    'numpy\.round_': 'numpy:round'
    'numpy\.alltrue': 'numpy:all'
    'numpy\.sometrue': 'numpy:any'
    'numpy\.row_stack': 'numpy:vstack'
    'numpy\.mat': 'numpy:asmatrix'
    'numpy\.math': 'math:'
collections-abc:
  of: Python
  last: "3.9"
  api: '`collections.Iterable` and its like'
  port: Import it from collections.abc
  mend: '`collections.Iterable` and its like are taken from collections.abc'
  moved:
    ? 'collections\.((?:Mutable)?(?:Mapping|Sequence|Set)|Itera(?:ble|tor)|Callable|Container|Hashable|Sized|Generator|Reversible|Collection|(?:Keys|Items|Values|Mapping)View)'
    : 'collections.abc:\1'
time-clock:
  of: Python
  last: "3.7"
  api: time.clock
  port: Call time.process_time or time.perf_counter
  mend: time.clock became time.process_time, which is what it read on Linux
  moved: {'time\.clock': 'time:process_time'}
open-universal:
  of: Python
  last: "3.10"
  api: the mode `U` of open
  port: Leave it out
  mend: the mode `U` of open was dropped, being the default
  rewrite: {'((?<![\w.])open\([^\n]*?,\s*(?:mode\s*=\s*)?)(["''])(?:rU|Ur|U)\2(\s*[,)])': '\1\2r\2\3'}
safe-config-parser:
  of: Python
  last: "3.11"
  api: configparser.SafeConfigParser
  port: Use ConfigParser and read_file
  mend: SafeConfigParser and readfp became ConfigParser and read_file
  moved: {'configparser\.SafeConfigParser': 'configparser:ConfigParser'}
  rewrite: {'\b(\w*(?i:parser|config|cfg)\w*)\.readfp\(': '\1.read_file('}
imp:
  of: Python
  last: "3.11"
  api: the module imp
  port: Use importlib
  mend: the module imp became a few functions over importlib
  moved: {imp: _Imp}
  helper: imp.py
align-corners:
  last: "1.2.0"
  api: align_corners is left out, and its default changed from True to False in torch 1.3
  port: If the code was written for an older torch, pass align_corners=True
  calls: {torch.nn.functional.grid_sample: 5, torch.nn.functional.affine_grid: 3}
  keyword: align_corners
pkg-resources:
  of: setuptools
  last: "81"
  api: pkg_resources
  port: Use importlib.metadata and importlib.resources
  mend: where setuptools no longer has pkg_resources, a package's own version and files are found through importlib
  files: '(^|/)(?!setup)[^/]*\.py$'
  moved: {'pkg_resources': '_pkg_resources()'}
  helper: pkg_resources.py
