# Builds libggml-tgrt.so against the llama.cpp source tree LLAMA_CPP, and against the libtgrt that is
# installed under the prefix TGRT. The defaults suit a checkout.

LLAMA_CPP ?= ../../build/tools/llama-native/source
TGRT_INCLUDE ?= $(if $(TGRT),$(TGRT)/include,../../include)
TGRT_LIB ?= $(or $(TGRT),../../build)/lib
OUT ?= ../../build/ggml
LIB ?= ../../build/lib/libggml-tgrt.so
CFLAGS ?= -O2
CXXFLAGS ?= -O2

# The path reaches the shell unexpanded, through the environment.
export override LLAMA_CPP := $(value LLAMA_CPP)
OBJECTS := $(patsubst %.cpp,$(OUT)/%.o,$(wildcard *.cpp))

.DELETE_ON_ERROR:
.PHONY: all always
all: $(LIB)

KERNELS_DIR ?= ../../kernels
KERNELS_OUT := $(OUT)/kernels
include $(KERNELS_DIR)/kernels.mk

# ggml's own functions stay undefined, and come from the program that loads the backend.
$(LIB): $(OBJECTS) $(KERNELS_LIBRARY)
	$(CXX) -shared $^ -o $@.new -L$(TGRT_LIB) -ltgrt -Wl,-rpath,'$$ORIGIN':"$$(realpath $(TGRT_LIB))"
	mv $@.new $@

$(OUT)/%.o: %.cpp $(wildcard *.hpp $(KERNELS_DIR)/*.h) $(OUT)/ggml.checksum
	$(CXX) -std=c++17 -Wall -Wextra -Wpedantic $(CXXFLAGS) -fPIC -fvisibility=hidden \
		-I$(TGRT_INCLUDE) -I$(KERNELS_DIR) -isystem "$$LLAMA_CPP/ggml/include" \
		-isystem "$$LLAMA_CPP/ggml/src" -c $< -o $@

# This changes when ggml's headers do, so that building against another tree compiles again.
$(OUT)/ggml.checksum: always
	@test -f "$$LLAMA_CPP/ggml/src/ggml-backend-impl.h" || { printf '%s\n' \
		"$$LLAMA_CPP is not a llama.cpp source tree: it has no ggml/src/ggml-backend-impl.h" >&2; exit 1; }
	@mkdir -p $(@D)
	@cat "$$LLAMA_CPP"/ggml/include/ggml*.h "$$LLAMA_CPP"/ggml/src/ggml-*impl.h | cksum > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@
