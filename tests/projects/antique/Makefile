NVCC = /usr/local/cuda-9.0/bin/nvcc

all: made.o factor.o dialect.o

dialect.o: dialect.cu
	$(NVCC) -c -std=c++11 -o $@ $<

%.o: %.cu
	$(NVCC) -dc -arch=sm_35 -Xcompiler -fPIC,-Wall,-Werror -Werror all-warnings -o $@ $<
