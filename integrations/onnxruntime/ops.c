// An ONNX Runtime custom-op library. Its `tgrt.example::Softmax` runs a libtgrt kernel along the
// last axis, on ONNX Runtime's own tensors and threads.

#include <onnxruntime_c_api.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <tgrt.h>

// The oldest ONNX Runtime API version that has every function used here.
#define API_VERSION 17

static const unsigned char SOURCE[] = {
#include "softmax.inc"
    0};

static const OrtApi *ort;

// The state of one node in a session. It is read-only, so concurrent runs can share it.
typedef struct {
    tg_device *device;
    tg_kernel *kernel;
} node;

// One run of a node.
typedef struct {
    tg_kernel *kernel;
    tg_grid grid;
    tg_arg args[4];
    _Atomic(OrtStatus *) failure;
} launch;

// Converts a status. Call this on the thread that got it, as `tg_last_error` is thread-local.
static OrtStatus *to_ort_status(tg_status status) {
    if (status == TG_OK)
        return NULL;
    OrtErrorCode code = status == TG_ERROR_INVALID_ARGUMENT ? ORT_INVALID_ARGUMENT : ORT_FAIL;
    return ort->CreateStatus(code, tg_last_error());
}

static void destroy_node(void *state) {
    node *self = state;
    if (self) {
        tg_kernel_free(self->kernel);
        tg_device_close(self->device);
        free(self);
    }
}

static OrtStatus *create_node(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info,
                              void **out) {
    (void)op, (void)info;
    *out = NULL;
    node *self = calloc(1, sizeof *self);
    if (!self)
        return api->CreateStatus(ORT_FAIL, "out of memory");
    OrtStatus *failure = to_ort_status(tg_device_open("CPU", &self->device));
    if (!failure)
        failure = to_ort_status(
            tg_compile(self->device, (const char *)SOURCE, "softmax", NULL, &self->kernel));
    if (failure)
        destroy_node(self);
    else
        *out = self;
    return failure;
}

static void run_row(void *user, size_t row) {
    launch *run = user;
    OrtStatus *failure =
        to_ort_status(tg_kernel_run(run->kernel, &run->grid, run->args, 4, row, 1));
    OrtStatus *none = NULL;
    if (failure && !atomic_compare_exchange_strong(&run->failure, &none, failure))
        ort->ReleaseStatus(failure);
}

static OrtStatus *run_rows(const node *self, OrtKernelContext *context, void *output, void *input,
                           size_t rows, size_t width) {
    if (rows > UINT32_MAX)
        return ort->CreateStatus(ORT_INVALID_ARGUMENT, "Softmax takes fewer than 2^32 rows");
    tg_wrap_options read_only = {.struct_size = sizeof read_only, .flags = TG_BUFFER_READ_ONLY};
    size_t size = rows * width * sizeof(float);
    tg_buffer *x = NULL, *y = NULL;
    OrtStatus *failure = to_ort_status(tg_wrap(self->device, input, size, &read_only, &x));
    if (!failure)
        failure = to_ort_status(tg_wrap(self->device, output, size, NULL, &y));
    if (!failure) {
        launch run = {
            .kernel = self->kernel,
            .grid = tg_grid_1d((uint32_t)rows, 1),
            .args = {tg_arg_buffer(y), tg_arg_buffer(x), tg_arg_i64(width), tg_arg_group_id(0)}};
        failure = ort->KernelContext_ParallelFor(context, run_row, rows, 0, &run);
        if (failure)
            ort->ReleaseStatus(run.failure);
        else
            failure = run.failure;
    }
    tg_free(x);
    tg_free(y);
    return failure;
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        OrtStatus *failure = (call);                                                               \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)

static OrtStatus *run_shaped(const node *self, OrtKernelContext *context, const OrtValue *input,
                             const OrtTensorTypeAndShapeInfo *shape) {
    size_t rank, count;
    TRY(ort->GetDimensionsCount(shape, &rank));
    TRY(ort->GetTensorShapeElementCount(shape, &count));
    int64_t lengths[16];
    if (rank < 1 || rank > 16)
        return ort->CreateStatus(ORT_INVALID_ARGUMENT, "Softmax takes a tensor of 1 to 16 axes");
    TRY(ort->GetDimensions(shape, lengths, rank));
    OrtValue *output;
    TRY(ort->KernelContext_GetOutput(context, 0, lengths, rank, &output));
    if (count == 0)
        return NULL;
    void *x, *y;
    TRY(ort->GetTensorMutableData((OrtValue *)input, &x));
    TRY(ort->GetTensorMutableData(output, &y));
    return run_rows(self, context, y, x, count / lengths[rank - 1], lengths[rank - 1]);
}

static OrtStatus *run_node(void *state, OrtKernelContext *context) {
    const OrtValue *input;
    OrtTensorTypeAndShapeInfo *shape;
    TRY(ort->KernelContext_GetInput(context, 0, &input));
    TRY(ort->GetTensorTypeAndShape(input, &shape));
    OrtStatus *failure = run_shaped(state, context, input, shape);
    ort->ReleaseTensorTypeAndShapeInfo(shape);
    return failure;
}

// ONNX Runtime queries the op's signature through callbacks: one float tensor in and one out, on
// the CPU. These macros define callbacks that return a constant.
#define GETTER(type, name, value)                                                                  \
    static type name(const OrtCustomOp *op) { return (void)op, value; }
#define INDEXED_GETTER(type, name, value)                                                          \
    static type name(const OrtCustomOp *op, size_t index) { return (void)op, (void)index, value; }

GETTER(const char *, op_name, "Softmax")
GETTER(const char *, provider, "CPUExecutionProvider")
GETTER(size_t, one, 1)
INDEXED_GETTER(ONNXTensorElementDataType, floats, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
INDEXED_GETTER(OrtCustomOpInputOutputCharacteristic, required, INPUT_OUTPUT_REQUIRED)
INDEXED_GETTER(OrtMemType, memory, OrtMemTypeDefault)

static const OrtCustomOp SOFTMAX = {
    .version = API_VERSION,
    .GetName = op_name,
    .GetExecutionProviderType = provider,
    .GetInputTypeCount = one,
    .GetInputType = floats,
    .GetInputCharacteristic = required,
    .GetInputMemoryType = memory,
    .GetOutputTypeCount = one,
    .GetOutputType = floats,
    .GetOutputCharacteristic = required,
    .CreateKernelV2 = create_node,
    .KernelComputeV2 = run_node,
    .KernelDestroy = destroy_node,
};

// Sessions do not own the domain, so it is created once and never freed.
static OrtStatus *add_domain(OrtSessionOptions *options, const OrtApi *api) {
    static OrtCustomOpDomain *domain;
    if (!domain) {
        ort = api;
        OrtCustomOpDomain *made;
        TRY(ort->CreateCustomOpDomain("tgrt.example", &made));
        TRY(ort->CustomOpDomain_Add(made, &SOFTMAX));
        domain = made;
    }
    return ort->AddCustomOpDomain(options, domain);
}

// The entry point that ONNX Runtime calls when it loads this library.
OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const OrtApi *api = base->GetApi(API_VERSION);
    if (!api)
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "these ops need ONNX Runtime 1.17 or newer");
    pthread_mutex_lock(&lock);
    OrtStatus *failure = add_domain(options, api);
    pthread_mutex_unlock(&lock);
    return failure;
}
