// An application that uses OpenCL itself, and shares its context, queue and buffers with libtgrt.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "cases.h"
#include "check.h"

#define NATIVE(handle) ((uint64_t)(uintptr_t)(handle))
#define CHECK_CL(call) CHECK_EQ(call, CL_SUCCESS)

static cl_device_id application_device;
static cl_context context;
static tg_device *device;
static tg_kernel *append_digit;

static cl_context new_context(void) {
    return clCreateContext(NULL, 1, &application_device, NULL, NULL, NULL);
}

static void adopt_context(void) {
    cl_platform_id platform;
    CHECK_CL(clGetPlatformIDs(1, &platform, NULL));
    CHECK_CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &application_device, NULL));
    context = new_context();
    CHECK_OK(tg_device_adopt("CL", NATIVE(context), NATIVE(application_device), &device));
    // libtgrt has its own reference.
    CHECK_CL(clReleaseContext(context));
    const char *source = "kernel void f(global int *n, int digit) { *n = *n * 10 + digit; }";
    CHECK_OK(tg_compile(device, source, "f", NULL, &append_digit));
}

static void close_device(void) {
    CHECK_OK(tg_kernel_free(append_digit));
    CHECK_OK(tg_device_close(device));
}

static void append(tg_queue *queue, tg_buffer *buffer, uint64_t offset, int digit) {
    tg_arg args[] = {tg_arg_buffer_at(buffer, offset), tg_arg_i32(digit)};
    CHECK_OK(tg_launch(queue, append_digit, NULL, args, 2));
}

static void count_release(void *count) { ++*(int *)count; }

CASE(launches_on_an_adopted_queue_are_in_order_with_the_hosts_own_commands, 0) {
    cl_command_queue application_queue = clCreateCommandQueue(context, application_device, 0, NULL);
    cl_mem mem = clCreateBuffer(context, 0, 4, NULL, NULL);
    int released = 0, seven = 7, result = 0;
    tg_queue *queue;
    tg_buffer *number;
    tg_wrap_options options = {sizeof options, 0, count_release, &released};
    CHECK_OK(tg_queue_adopt(device, NATIVE(application_queue), &queue));
    CHECK_OK(tg_buffer_adopt(device, NATIVE(mem), 4, &options, &number));

    CHECK_CL(clEnqueueWriteBuffer(application_queue, mem, CL_FALSE, 0, 4, &seven, 0, NULL, NULL));
    append(queue, number, 0, 1);
    append(queue, number, 0, 2);
    CHECK_CL(clEnqueueReadBuffer(application_queue, mem, CL_TRUE, 0, 4, &result, 0, NULL, NULL));
    CHECK_EQ(result, 712);

    CHECK_CL(clReleaseCommandQueue(application_queue));
    CHECK_CL(clReleaseMemObject(mem));
    append(queue, number, 0, 3);
    CHECK_OK(tg_queue_sync(queue));
    CHECK_OK(tg_read(number, 0, &result, 4));
    CHECK_EQ(result, 7123);
    CHECK_EQ(released, 0);
    CHECK_OK(tg_free(number));
    CHECK_EQ(released, 1);
    CHECK_OK(tg_queue_free(queue));
}

CASE(a_view_of_an_adopted_sub_buffer_can_be_passed, 0) {
    enum { STEP = 4096 };
    cl_mem parent =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 3 * STEP, scratch(3 * STEP), NULL);
    cl_buffer_region region = {STEP, 2 * STEP};
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    tg_buffer *whole, *adopted;
    CHECK_OK(tg_buffer_adopt(device, NATIVE(parent), 3 * STEP, NULL, &whole));
    CHECK_OK(tg_buffer_adopt(device, NATIVE(part), 2 * STEP, NULL, &adopted));
    append(NULL, adopted, STEP, 5);
    int result = 0;
    CHECK_OK(tg_read(whole, 2 * STEP, &result, 4));
    CHECK_EQ(result, 5);
    CHECK_OK(tg_free(adopted));
    CHECK_OK(tg_free(whole));
    CHECK_CL(clReleaseMemObject(part));
    CHECK_CL(clReleaseMemObject(parent));
}

CASE(the_host_can_use_libtgrts_own_queue_and_buffer, 0) {
    tg_queue *queue;
    tg_buffer *number;
    tg_device_info device_info = {.struct_size = sizeof device_info};
    tg_queue_info queue_info = {.struct_size = sizeof queue_info};
    tg_buffer_info buffer_info = {.struct_size = sizeof buffer_info};
    CHECK_OK(tg_device_query(device, &device_info));
    CHECK(device_info.native_context == NATIVE(context));
    CHECK(device_info.native_device == NATIVE(application_device));
    CHECK_OK(tg_device_queue(device, &queue));
    CHECK_OK(
        tg_alloc(device, 4, &(tg_alloc_options){sizeof(tg_alloc_options), TG_MEM_ZERO}, &number));
    CHECK_OK(tg_queue_query(queue, &queue_info));
    CHECK_OK(tg_buffer_query(number, &buffer_info));

    append(queue, number, 0, 4);
    int result = 0;
    CHECK_CL(clEnqueueReadBuffer((cl_command_queue)(uintptr_t)queue_info.native,
                                 (cl_mem)(uintptr_t)buffer_info.native, CL_TRUE, buffer_info.offset,
                                 4, &result, 0, NULL, NULL));
    CHECK_EQ(result, 4);
    CHECK_OK(tg_free(number));
}

CASE(objects_that_do_not_fit_are_refused, 0) {
    cl_context other = new_context();
    cl_command_queue foreign = clCreateCommandQueue(other, application_device, 0, NULL);
    cl_command_queue unordered = clCreateCommandQueue(context, application_device,
                                                      CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_mem foreign_buffer = clCreateBuffer(other, 0, 64, NULL, NULL);
    cl_mem own_buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
    tg_queue *queue;
    tg_buffer *buffer;
    tg_device *unopened;
    const tg_status invalid = TG_ERROR_INVALID_ARGUMENT;
    CHECK_ERROR(tg_queue_adopt(device, NATIVE(foreign), &queue), invalid, "another context");
    CHECK_ERROR(tg_queue_adopt(device, NATIVE(unordered), &queue), TG_ERROR_UNSUPPORTED, "order");
    CHECK_ERROR(tg_queue_adopt(device, 0, &queue), invalid, "NULL");
    CHECK_ERROR(tg_buffer_adopt(device, NATIVE(foreign_buffer), 64, NULL, &buffer), invalid,
                "another");
    CHECK_ERROR(tg_buffer_adopt(device, NATIVE(own_buffer), 65, NULL, &buffer), invalid, "has 64");
    CHECK_ERROR(tg_device_adopt("CL", 0, NATIVE(application_device), &unopened), invalid,
                "cl_context");
    CHECK_STATUS(tg_device_adopt("CPU", 1, 1, &unopened), TG_ERROR_UNSUPPORTED);
}

int main(int argc, char **argv) {
    return run_cases(&(struct hooks){NULL, adopt_context, close_device}, argc > 1 ? argv[1] : NULL);
}
