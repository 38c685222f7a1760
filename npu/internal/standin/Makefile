# Builds the stand-in for the ACL libraries:
#
#	make OUT=FOLDER [CC=COMPILER] [LAYOUT=8|9]
#
# LAYOUT is the release of CANN whose division into libraries is copied. 8 has the functions of 8.1.
# Objects are kept in OBJ, so a second layout only links.

OUT ?= $(error set OUT to the folder for the libraries)
OBJ ?= $(OUT)/obj
LAYOUT ?= 8
CFLAGS ?= -O2 -Wall -Wextra -Wno-missing-field-initializers
override CFLAGS += -std=gnu11 -fPIC -pthread -I../acl

core := control call handle heap queue execute contract shape indexing arithmetic number aclnn
runtime := device memory stream event

libraries_8 := ascendcl acl_op_compiler nnopbase opapi
libraries_9 := acl_rt acl_mdl acl_op_executor acl_op_compiler nnopbase opapi_math opapi_nn

objects = $(patsubst %,$(OBJ)/%.o,$(1))
shared := $(OUT)/libsheaf_standin.so

.PHONY: all
all: $(patsubst %,$(OUT)/lib%.so,$(libraries_$(LAYOUT)))

$(OUT)/libascendcl.so: $(call objects,$(runtime) version descriptor attribute)
$(OUT)/libacl_rt.so: $(call objects,$(runtime))
$(OUT)/libacl_mdl.so: $(call objects,descriptor)
$(OUT)/libacl_op_executor.so: $(call objects,attribute)
$(OUT)/libacl_op_compiler.so: $(call objects,aclop)
$(OUT)/libnnopbase.so: $(call objects,nnopbase)
$(OUT)/libopapi.so: $(call objects,opapi_math opapi_nn)
$(OUT)/libopapi_math.so: $(call objects,opapi_math)
$(OUT)/libopapi_nn.so: $(call objects,opapi_nn opapi_newer)

$(OUT)/lib%.so: $(shared)
	$(CC) -shared -pthread -o $@ $(filter %.o,$^) -L$(OUT) -lsheaf_standin -lm -Wl,-z,defs,-rpath,'$$ORIGIN'

$(shared): $(call objects,$(core))
	@mkdir -p $(OUT)
	$(CC) -shared -pthread -o $@ $^ -lm -Wl,-z,defs,-soname,$(@F)

$(OBJ)/%.o: %.c $(wildcard *.h) ../acl/api.h
	@mkdir -p $(OBJ)
	$(CC) $(CFLAGS) -c -o $@ $<
