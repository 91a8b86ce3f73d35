// No script compiles this file.
extern "C" int answer() { return 42; }
