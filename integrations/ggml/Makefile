# Each of GGML and TGRT is a prefix, with include/ and lib/ under it. The defaults suit a checkout.

GGML ?= ../../build/tools/llama
TGRT_INCLUDE ?= $(if $(TGRT),$(TGRT)/include,../../include)
TGRT_LIB ?= $(or $(TGRT),../../build)/lib
OUT ?= ../../build/engines
CFLAGS ?= -O2 -Wall -Wextra -Wpedantic

.DELETE_ON_ERROR:

$(OUT)/ggml_rms_norm: main.c op.c op.h $(OUT)/rms_norm.inc
	$(CC) -std=c11 $(CFLAGS) -I$(OUT) -I$(TGRT_INCLUDE) -isystem $(GGML)/include main.c op.c -o $@ \
		-L$(TGRT_LIB) -ltgrt -L$(GGML)/lib -lggml-cpu -lggml-base -lm \
		-Wl,-rpath,"$$(realpath $(TGRT_LIB)):$$(realpath $(GGML)/lib)"

# The kernel's source, as the bytes of a C array.
$(OUT)/%.inc: kernels/%.c
	mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
