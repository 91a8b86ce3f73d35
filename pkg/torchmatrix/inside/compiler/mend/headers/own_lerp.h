// Lets a project keep its own lerp, although <math.h> puts the standard library's beside it from C++20.
// Every later lerp gets another name. torch's own functions of that name are inline, and are renamed along with it.
#pragma once

#include <math.h>

#define lerp(...) own_lerp(__VA_ARGS__)
