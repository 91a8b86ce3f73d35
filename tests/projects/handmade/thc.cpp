#include <THC/THC.h>

extern THCState* state;
