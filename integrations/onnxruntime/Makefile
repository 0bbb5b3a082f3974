# Each of ORT and TGRT is a prefix, with include/ and lib/ under it. The defaults suit a checkout.

ORT ?= ../../build/tools/onnxruntime
TGRT_INCLUDE ?= $(if $(TGRT),$(TGRT)/include,../../include)
TGRT_LIB ?= $(or $(TGRT),../../build)/lib
OUT ?= ../../build/engines
CFLAGS ?= -O2 -Wall -Wextra -Wpedantic

# Builds of ONNX Runtime differ in where they put the header. Only the header is needed.
ORT_HEADERS := $(addprefix -isystem $(ORT)/include,/ /onnxruntime /onnxruntime/core/session)

.DELETE_ON_ERROR:

$(OUT)/libtgrt_ops.so: ops.c $(OUT)/softmax.inc
	$(CC) -std=c11 $(CFLAGS) -shared -fPIC -pthread -I$(OUT) -I$(TGRT_INCLUDE) $(ORT_HEADERS) $< -o $@ \
		-L$(TGRT_LIB) -ltgrt -Wl,-rpath,"$$(realpath $(TGRT_LIB))"

# The kernel's source, as the bytes of a C array.
$(OUT)/%.inc: kernels/%.c
	mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
