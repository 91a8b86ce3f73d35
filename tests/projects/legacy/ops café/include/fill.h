#pragma once

void fill(float* x);
