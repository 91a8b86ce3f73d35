#include <c10/util/Exception.h>

extern "C" int answer(int x) {
  TORCH_CHECK(x > 0);
  return x;
}
