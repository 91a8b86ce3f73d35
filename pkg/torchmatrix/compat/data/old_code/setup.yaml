# What setuptools, pip, NumPy and Cython have removed from under old build scripts, or never took.

setup-scripts:
  of: setuptools
  api: a build script that is not named setup.py, or several calls of setup()
  port: Call setup() once, in setup.py
  mend: all the calls of setup() in the folder's build scripts make one package
develop-only:
  of: setuptools
  api: a setup() that leaves out the Python packages of its extensions
  port: List them in `packages`
  mend: the Python packages around the extensions were added, which setup.py leaves to `develop`
own-import:
  of: setuptools
  api: a setup.py that imports its own package, which is not built yet
  port: Read the version from the file instead
  mend: setup.py imports its own package, so the statements there that need the build were passed over
invalid-version:
  of: setuptools
  api: a version that is not as PEP 440 has it
  port: Correct it
  mend: a version that installers cannot read became one that they can
invalid-requirement:
  of: setuptools
  api: a requirement that is not as PEP 508 has it
  port: Correct it
  mend: a requirement that installers cannot read became one that they can
old-pins:
  of: NumPy
  api: an upper limit on NumPy, Cython, setuptools or Python that leaves nothing to install for this Python
  port: Take the limit out
  mend: an upper limit on NumPy, a build tool or Python was dropped, since it leaves nothing that runs on this Python
dashed-keys:
  of: setuptools
  api: a key with dashes or capitals in setup.cfg
  port: Write it in lower case, with underscores
  mend: keys with dashes or capitals in setup.cfg are read as older setuptools read them
cython-output:
  of: Cython
  api: C that an old Cython generated
  port: Delete it
  mend: C that an old Cython generated was removed, so that it is generated again
cython-sources:
  of: Cython
  last: "0.29"
  api: a `distutils` directive for sources that the project does not have
  port: Take it out
  mend: a Cython directive that names sources outside the project is ignored, as it was before Cython 3
cython-language-level:
  of: Cython
  last: "0.29"
  api: Cython code that relies on Python 2's meaning
  port: 'Add `# cython: language_level=2`, and build with cython<3.1'
  mend: Cython code from before Cython 3 keeps language level 2, and so its integer division, and is built with Cython 3.0
use-2to3:
  of: setuptools
  last: "57"
  api: use_2to3
  port: Take it out
  mend: use_2to3 was turned off
  files: &setup '(^|/)setup[^/]*\.py$'
  rewrite: {'(\buse_2to3(?:["'']\]?)?\s*[=:]\s*)(?:True|1)\b': '\1False'}
setuptools-moved:
  of: setuptools
  last: "70"
  api: a name that setuptools or distutils no longer has
  port: Import it from where it is now, or do without it
  mend: names that setuptools and distutils no longer have are taken from where they are now
  files: *setup
  moved:
    '(?:pkg_resources(?:\.extern|\._vendor)?|setuptools\.(?:extern|_vendor))\.packaging': 'packaging:'
    'setuptools\.convert_path': 'distutils.util:convert_path'
    '(?:setuptools|distutils)\.command\.(?:upload|register|upload_docs|bdist_wininst|bdist_msi)\.\w+': 'setuptools:Command'
    'distutils\.msvc9?compiler\.MSVCCompiler': 'distutils._msvccompiler:MSVCCompiler'
    'distutils\.command\.build_py\.build_py_2to3': 'distutils.command.build_py:build_py'
pip-internals:
  of: setuptools
  api: pip's own parser of requirements
  port: Read the lines of the file instead
  mend: pip's old parser of requirements became a few lines that read the file
  files: *setup
  moved:
    'pip\.req\.parse_requirements': _parse_requirements
    'pip\.download\.PipSession': object
  helper: pip_requirements.py
numpy-distutils:
  of: Python
  last: "3.11"
  api: numpy.distutils
  port: Use setuptools, and numpy.get_include()
  mend: numpy.distutils became setuptools, and a search of the usual library folders
  files: *setup
  moved:
    'numpy\.distutils\.(?:system_info|misc_util)': _SystemInfo
    'numpy\.distutils\.(?:core|extension)\.(setup|Extension)': 'setuptools:\1'
  helper: numpy_distutils.py
exec-locals:
  of: Python
  last: "3.12"
  api: names that exec puts into a function's locals()
  port: Give exec a dictionary of its own
  mend: names that exec defines are read from globals(), since locals() no longer keeps them
  files: *setup
  rewrite:
    '\bexec\(((?:[^(),\n]|\((?:[^()\n]|\([^()\n]*\))*\))+)\)(\s+(?:return |\w+ = ))locals\(\)\[': 'exec(\1, globals())\2globals()['
libtorch-cuda:
  of: gcc
  api: a program that links torch's CUDA library and names none of its symbols
  port: Put -Wl,--no-as-needed before -ltorch_cuda
  mend: torch's CUDA library is linked with --no-as-needed, or the linker would drop it
