# Builds the kernel library as the static archive $(KERNELS_LIBRARY). Before including this, set
# KERNELS_DIR to this folder and KERNELS_OUT to a folder for the results.

TGRT_INCLUDE ?= $(KERNELS_DIR)/../include
KERNELS_LIBRARY := $(KERNELS_OUT)/libtgrt_kernels.a
KERNELS_SOURCES := $(sort $(wildcard $(KERNELS_DIR)/cpu/*.c $(KERNELS_DIR)/gpu/*.cl))
KERNELS_HEADERS := $(wildcard $(KERNELS_DIR)/*.h $(KERNELS_DIR)/*/*.h)
KERNELS_OBJECTS := $(patsubst $(KERNELS_DIR)/host/%.c,$(KERNELS_OUT)/%.o,$(wildcard $(KERNELS_DIR)/host/*.c))

$(KERNELS_LIBRARY): $(KERNELS_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(KERNELS_OUT)/context.o: $(KERNELS_OUT)/sources.inc
$(KERNELS_OUT)/%.o: $(KERNELS_DIR)/host/%.c $(KERNELS_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=c11 -Wall -Wextra -Wpedantic $(CFLAGS) -fPIC -fvisibility=hidden \
		-I$(TGRT_INCLUDE) -I$(KERNELS_OUT) -c $< -o $@

$(KERNELS_OUT)/sources.inc: $(KERNELS_SOURCES) $(KERNELS_HEADERS)
	@mkdir -p $(@D)
	@$(KERNELS_DIR)/embed.sh $(KERNELS_SOURCES) > $@
