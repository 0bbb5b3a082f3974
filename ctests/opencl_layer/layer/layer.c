// An OpenCL layer that gives PoCL the restrictions and failures that the specification allows a GPU
// driver to have. It aborts on calls whose behaviour the specification leaves undefined.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../layer.h"

atomic_int allocation_failures;
atomic_uintptr_t faulty_queue;
atomic_bool is_opencl_1_1;

static const cl_icd_dispatch *next_layer;
static atomic_bool has_shut_down;
// An event that this thread has seen to be complete, and has not waited for.
static _Thread_local cl_event polled_event;

static void require(bool condition, const char *violation) {
    if (!condition) {
        fprintf(stderr, "layer: %s\n", violation);
        abort();
    }
}

// Returns `bytes` as the result of a clGet...Info query.
static cl_int answer(const void *bytes, size_t size, size_t capacity, void *value, size_t *needed) {
    if (value && capacity < size) {
        return CL_INVALID_VALUE;
    }
    if (value) {
        memcpy(value, bytes, size);
    }
    if (needed) {
        *needed = size;
    }
    return CL_SUCCESS;
}

#define ANSWER(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), capacity, value, needed)
#define ANSWER_TEXT(text) answer(text, sizeof text, capacity, value, needed)

static cl_int device_info(cl_device_id device, cl_device_info what, size_t capacity, void *value,
                          size_t *needed) {
    switch (what) {
    case CL_DEVICE_TYPE:
        return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return ANSWER(size_t, DEVICE_GROUP_LIMIT);
    case CL_DEVICE_EXTENSIONS:
        return ANSWER_TEXT("cl_khr_image2d_from_buffer");
    case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
        return ANSWER(cl_uint, 1);
    case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT:
        return ANSWER(cl_uint, IMAGE_BASE_PIXELS);
    case CL_DEVICE_VERSION:
        return is_opencl_1_1 ? ANSWER_TEXT("OpenCL 1.1 layer") : ANSWER_TEXT("OpenCL 1.2 layer");
    }
    return next_layer->clGetDeviceInfo(device, what, capacity, value, needed);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *user, cl_int *status) {
    require(properties && properties[0] == CL_CONTEXT_PLATFORM, "a context names no platform");
    return next_layer->clCreateContext(properties, count, devices, notify, user, status);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *status) {
    require(!has_shut_down, "a buffer was made after the driver shut down");
    if (flags & CL_MEM_USE_HOST_PTR) {
        *status = CL_OUT_OF_HOST_MEMORY;
        return NULL;
    }
    return next_layer->clCreateBuffer(context, flags, size, host, status);
}

static cl_int release_memory(cl_mem mem) {
    require(!has_shut_down, "a buffer was released after the driver shut down");
    return next_layer->clReleaseMemObject(mem);
}

static cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem *mems,
                      cl_mem_migration_flags flags, cl_uint waits, const cl_event *list,
                      cl_event *event) {
    if (allocation_failures > 0) {
        allocation_failures--;
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
    return next_layer->clEnqueueMigrateMemObjects(queue, count, mems, flags, waits, list, event);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *user) {
    size_t source = 0;
    next_layer->clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &source);
    require(source > 1 || !options, "a binary was built with options of its own");
    return next_layer->clBuildProgram(program, count, devices, options, notify, user);
}

// The second parameter of the cases' kernel is its `constant` pointer.
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    size_t bytes = 0;
    if (index == 1) {
        next_layer->clGetMemObjectInfo(*(const cl_mem *)value, CL_MEM_SIZE, sizeof bytes, &bytes,
                                       NULL);
    }
    return bytes > CONSTANT_LIMIT ? CL_OUT_OF_RESOURCES
                                  : next_layer->clSetKernelArg(kernel, index, size, value);
}

static bool has_failed(cl_event event) {
    cl_command_queue queue = NULL;
    next_layer->clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    return queue && (uintptr_t)queue == faulty_queue;
}

static cl_int event_info(cl_event event, cl_event_info what, size_t capacity, void *value,
                         size_t *needed) {
    const cl_int status = next_layer->clGetEventInfo(event, what, capacity, value, needed);
    cl_int *stage = what == CL_EVENT_COMMAND_EXECUTION_STATUS && !status ? value : NULL;
    if (stage && *stage == CL_COMPLETE && has_failed(event)) {
        *stage = CL_OUT_OF_RESOURCES;
    } else if (stage && *stage == CL_COMPLETE) {
        require(!polled_event || polled_event == event, "an event was polled and not waited for");
        polled_event = event;
    }
    return status;
}

static cl_int wait_for(cl_uint count, const cl_event *events) {
    polled_event = NULL;
    const cl_int status = next_layer->clWaitForEvents(count, events);
    return has_failed(events[0]) ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status;
}

static void shut_down(void) {
    require(!polled_event, "an event was polled and not waited for");
    has_shut_down = true;
}

cl_int clGetLayerInfo(cl_layer_info what, size_t capacity, void *value, size_t *needed) {
    return what == CL_LAYER_API_VERSION ? ANSWER(cl_layer_api_version, CL_LAYER_API_VERSION_100)
                                        : CL_INVALID_VALUE;
}

// The loader fills the entries that `table` leaves empty from the next layer's table.
cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *own_entries,
                   const cl_icd_dispatch **own) {
    static const cl_icd_dispatch table = {.clGetDeviceInfo = device_info,
                                          .clCreateContext = create_context,
                                          .clCreateBuffer = create_buffer,
                                          .clReleaseMemObject = release_memory,
                                          .clEnqueueMigrateMemObjects = migrate,
                                          .clBuildProgram = build,
                                          .clSetKernelArg = set_argument,
                                          .clGetEventInfo = event_info,
                                          .clWaitForEvents = wait_for};
    const cl_uint known = sizeof table / sizeof(void *);
    next_layer = target;
    *own = &table;
    *own_entries = entries < known ? entries : known;
    return atexit(shut_down);
}
