// The variable behind `extern THCState* state`, which torch once exported. A project's own definition wins over it.
#pragma once

struct THCState;

__attribute__((weak)) THCState* state = nullptr;
