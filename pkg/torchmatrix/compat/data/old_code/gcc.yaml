# What newer compilers and their standard libraries are stricter about.

standard-includes:
  of: gcc
  port: Include the header that declares it
  mend: '{header} is included, as no other header brings it in any more'
  supplies:
    <algorithm>: 'std::(?:min|max|sort|stable_sort|find|find_if|copy|fill|transform|reverse|(?:min|max)_element)'
    <array>: 'std::array'
    <cassert>: 'assert'
    <cfloat>: '(?:FLT|DBL)_(?:MAX|MIN|EPSILON)'
    <chrono>: 'std::chrono'
    <climits>: '(?:U?INT|U?LONG|U?LLONG|U?SHRT)_(?:MAX|MIN)|CHAR_BIT'
    <cstdint>: '(?:std::)?u?int(?:_least|_fast)?(?:8|16|32|64|ptr|max)_t|U?INT(?:8|16|32|64)_(?:MAX|MIN)'
    <cstdio>: '(?:std::)?(?:f?printf|sn?printf)|stderr|stdout'
    <cstring>: '(?:std::)?(?:memcpy|memset|strlen|strcmp)'
    <functional>: 'std::function'
    <iostream>: 'std::(?:cout|cerr|endl)'
    <limits>: 'std::numeric_limits'
    <map>: 'std::map'
    <memory>: 'std::(?:(?:shared|unique)_ptr|make_(?:shared|unique))'
    <mutex>: 'std::(?:mutex|lock_guard|unique_lock)'
    <numeric>: 'std::(?:accumulate|iota)'
    <random>: 'std::(?:mt19937(?:_64)?|random_device|\w+_distribution)'
    <set>: 'std::set'
    <sstream>: 'std::[io]?stringstream'
    <stdexcept>: 'std::(?:runtime_error|logic_error|invalid_argument|out_of_range)'
    <string>: 'std::(?:string|to_string)'
    <thread>: 'std::(?:thread|this_thread)'
    <tuple>: 'std::(?:(?:make_)?tuple|tie)'
    <unordered_map>: 'std::unordered_map'
    <utility>: 'std::(?:exchange|swap)'
    <vector>: 'std::vector'
werror:
  of: gcc
  api: -Werror
  error: '\[-Werror[=\]]|warnings being treated as errors|\berror #[0-9]+-D\b'
  port: Take -Werror out of the build, since every new compiler has new warnings
  mend: -Werror was dropped, as this compiler has warnings that the project's own had not
  arguments:
    # nvcc's own flag has a value. gcc's may stand alone, or in a list that nvcc hands on.
    '^--?Werror[=\n](?:(?:all-warnings|cross-execution-space-call|reorder|default-stream-launch|missing-launch-bounds|ext-lambda-captures-this|deprecated-declarations),?)+\n': ''
    '(?<![\w-])-Werror=': '-W'
    '(?<![\w-])-Werror\b': '-Wno-error'
same-stem:
  of: gcc
  api: two sources that differ only in their ending
  port: Rename one of them
  mend: sources that differ only in their ending got object files of their own
own-lerp:
  of: gcc
  api: a function lerp of its own, which C++20 has too
  error: '\blerp\([^)]*\)\W+ (?:conflicts with a previous declaration|is ambiguous)|more than one instance of overloaded function "lerp"'
  port: Give it another name, or put it into a namespace
  mend: the project's own lerp has another name, beside the one that C++20 added
  include: own_lerp.h
