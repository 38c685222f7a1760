# Builds the stand-in for the CUDA driver, on amd64:
#
#	make OUT=FOLDER [KERNELS=FOLDER]
#
# Each family of kernels is an object of its own, so a change rebuilds only what it touches.

OUT ?= $(error set OUT to the folder for the library)
OBJ ?= $(OUT)/obj/cuda
KERNELS ?= ../kernels
CXXFLAGS ?= -O1
override CXXFLAGS += -std=c++17 -fPIC -fvisibility=hidden -pthread -MMD -MP

# As under nvcc, nothing is fused, any pointer may alias, and a misaligned access is a fault.
kernel_flags := -x c++ -include kernel.h -I. -I$(KERNELS) -w -mf16c -ffp-contract=off -fno-strict-aliasing -fwrapv \
	-fsanitize=alignment -fno-sanitize-recover=alignment

objects := $(patsubst %,$(OBJ)/%.o,$(wildcard *.cc) $(notdir $(wildcard $(KERNELS)/*.cu)))

# The folder is a prerequisite so that the library forgets a family that has been removed.
$(OUT)/libcuda.so.1: $(objects) $(KERNELS)
	@mkdir -p $(OUT)
	$(CXX) -shared -pthread -o $@ $(objects) -Wl,-z,defs,-soname,$(@F)

$(OBJ)/%.cc.o: %.cc | $(OBJ)
	$(CXX) $(CXXFLAGS) -Wall -Wextra -c -o $@ $<

$(OBJ)/%.cu.o: $(KERNELS)/%.cu | $(OBJ)
	$(CXX) $(CXXFLAGS) $(kernel_flags) -c -o $@ $<

$(OBJ):
	mkdir -p $@

-include $(objects:.o=.d)
