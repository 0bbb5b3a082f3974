// tgrt.hpp against the real library. Run it in a folder that has only v1.tgrt.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include <sys/stat.h>

#include <tgrt.hpp>

#define CHECK(...) require((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define THROWS(status, words, ...) CHECK(throws(status, words, [&] { __VA_ARGS__; }))

static thread_local long allocations;

void *operator new(std::size_t size) {
    allocations++;
    if (void *memory = std::malloc(size))
        return memory;
    throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, std::size_t) noexcept { std::free(memory); }

namespace {

using namespace std::chrono_literals;
using Floats = std::vector<float>;
using tgrt::Device;

constexpr auto INVALID = TG_ERROR_INVALID_ARGUMENT;
constexpr auto SCALE = "void scale(float *x, float a, int i) { x[i] *= a; }";

void require(bool holds, const char *text, int line) {
    if (!holds) {
        std::fprintf(stderr, "line %d: %s is false\n", line, text);
        std::_Exit(1);
    }
}

template <class Call> bool throws(tg_status status, const char *words, Call call) {
    try {
        call();
    } catch (const tgrt::Error &error) {
        std::fprintf(stderr, "%s: %s\n", error.status_name(), error.what());
        return error.status() == status &&
               std::string(error.what()).find(words) != std::string::npos;
    }
    return false;
}

template <class... T>
constexpr bool move_only =
    ((std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T> &&
      !std::is_copy_constructible_v<T> && sizeof(T) == sizeof(void *)) &&
     ...);
static_assert(move_only<Device, tgrt::Buffer<float>, tgrt::Kernel, tgrt::Binary, tgrt::Queue,
                        tgrt::Signal, tgrt::Timestamp, tgrt::Recorder, tgrt::Graph, tgrt::Tensors>);

void objects_free_once_and_exchange_handles_with_c(const Device &cpu) {
    auto a = cpu.alloc<float>(4);
    tg_buffer *first = a.get();
    a = cpu.alloc<float>(8);
    CHECK(tg_free(first) == TG_ERROR_INVALID_HANDLE);
    tg_buffer *second = a.release();
    CHECK(!a && tgrt::Buffer<float>(second).size() == 8);
    CHECK(tg_free(second) == TG_ERROR_INVALID_HANDLE);

    auto scale = cpu.compile(SCALE, "scale");
    THROWS(TG_ERROR_INVALID_HANDLE, "moved from", scale.launch({}, a, 1.f, 0));
    THROWS(TG_ERROR_INVALID_HANDLE, "moved from", tgrt::Queue().fill(cpu.alloc<int>(1), 0));
}

void settings_choose_the_default_device(const Device &cpu) {
    std::ofstream("file").close();
    tgrt::configure("TGRT_DEVICE", "DISK:file");
    CHECK(std::string(Device::open_default().info().name) == "DISK:file");
    tgrt::configure("TGRT_DEVICE", nullptr);
    cpu.set_pool_limit(4096);
    CHECK(cpu.pool_info().limit_bytes == 4096 && tgrt::abi_version() == TG_ABI_VERSION);
}

void a_log_callback_receives_messages_until_it_is_removed(const Device &) {
    std::string log;
    const auto append = [&](std::uint32_t level, const char *message) {
        log += std::to_string(level) + " " + message;
    };
    tgrt::set_log_callback(TG_LOG_INFO, append);
    const Device logged("CPU");
    tgrt::remove_log_callback();
    const Device unlogged("CPU");
    CHECK(log == "3 opened CPU");
}

void errors_carry_the_status_and_the_message(const Device &cpu) {
    THROWS(TG_ERROR_COMPILE, "oops", cpu.compile("void f(void) { oops; }", "f"));
    THROWS(INVALID, "float a", cpu.compile(SCALE, "scale").launch({}, nullptr, 2.0, 0));
    THROWS(INVALID, "NUL", Device(std::string("CPU\0x", 5)));
    THROWS(INVALID, "size_t", cpu.alloc<double>(SIZE_MAX / 8 + 2));
    THROWS(INVALID, "not -1", tgrt::Grid(-1));
    THROWS(INVALID, "not 4294967296", tgrt::Grid(1, 1ull << 32));
    THROWS(INVALID, "TGRT_NOTHING", tgrt::configure("TGRT_NOTHING", nullptr));
    THROWS(TG_ERROR_UNSUPPORTED, "I64", cpu.image(TG_DTYPE_I64, 2, 2));
    THROWS(TG_ERROR_UNSUPPORTED, "", cpu.adopt_queue(0));
    THROWS(TG_ERROR_UNSUPPORTED, "", cpu.adopt_buffer<float>(0, 1));
    THROWS(TG_ERROR_UNSUPPORTED, "", cpu.unlink());
}

void buffers_count_in_elements(const Device &cpu) {
    auto x = cpu.alloc<float>(4, TG_MEM_ZERO);
    x.write({1, 2}, 1);
    x.view(3, 1).fill(7);
    tgrt::copy(x.region(0, 1), x.region(2, 1));
    CHECK(x.to_vector() == Floats{2, 1, 2, 7} && x.host()[3] == 7 && x.host().size() == 4);
    CHECK(x.as<double>().size() == 2 && cpu.map(x).to_vector() == x.to_vector());
    CHECK(cpu.from_dlpack(x.to_dlpack(TG_DTYPE_F32, {2, 1})).as<float>().to_vector() ==
          Floats{2, 1});
    THROWS(INVALID, "whole number", x.view(0, 3).as<double>());
    THROWS(INVALID, "cannot copy 4 bytes to 16", tgrt::copy(x, x.region(0, 1)));
    THROWS(TG_ERROR_UNSUPPORTED, "aligned", x.as<char>().view(1, 4).as<float>().host());
    x.reset();
    cpu.trim_pool();
    CHECK(cpu.pool_info().cached_bytes == 0);
}

void wrapped_memory_is_shared_and_released(const Device &cpu) {
    float memory[2] = {1, 2};
    auto released = tgrt::Signal::create();
    cpu.wrap(memory, 2,
             [&] {
                 released.set(1);
                 throw 1;
             })
        .fill(5);
    released.wait(1);
    CHECK(memory[1] == 5);
    CHECK(cpu.wrap(&std::as_const(memory)[0], 2).info().flags == TG_BUFFER_READ_ONLY);
}

void each_type_of_argument_arrives_with_no_allocation(const Device &cpu) {
    struct Pair {
        int a, b;
    };
    auto sum =
        cpu.compile("void sum(double *out, void *none, _Bool b, short s, unsigned u, long l,"
                    "         float f, double d, long p) {"
                    "    *out = (double)u + !none + b + s + l + f + d + (p >> 32) + EXTRA; }",
                    "sum", {TG_LANG_C, {"-DEXTRA=100"}});
    auto out = cpu.alloc<double>(2, TG_MEM_ZERO);
    const long before = allocations;
    sum.launch({}, out.at(1), nullptr, true, short{-3}, 4000000000u, -(1l << 40), .5f, .25,
               tgrt::bytes(Pair{1, 20}));
    CHECK(before > 0 && allocations == before);
    CHECK(out.to_vector() == std::vector<double>{0, 4e9 + 2 - 3 - 0x1p40 + .75 + 120});
    CHECK(sum.info().param_count == 9 && sum.param(3).size == 2);
}

void grids_and_binaries_run(const Device &cpu) {
    auto binaries = tgrt::compile_for("", {SCALE});
    auto stored = binaries.at(0).bytes();
    auto scale = cpu.load(tgrt::Binary::load(stored.data(), stored.size()), "scale");
    auto x = cpu.array(Floats{1, 1, 1});
    scale.run({3}, 1, 2, x, 2.f, tgrt::group_id());
    scale.launch({1, 2}, std::vector{x.at(0), tg_arg_f32(3), tgrt::group_id(1)});
    CHECK(x.to_vector() == Floats{3, 6, 2});
    CHECK(scale.binary().info().entry_count == 1 && cpu.compile_all({SCALE, SCALE}).size() == 2);
    CHECK(binaries[0].disassemble().find("scale") != std::string_view::npos);
    const tg_grid grid = *tgrt::Grid(2, 3).local(4, tgrt::Param{5}).shared_bytes(6).items().get();
    CHECK(grid.rank == 2 && grid.groups[1] == 3 && grid.local[0] == 4 && grid.local[1] == 5);
    CHECK(grid.shared_bytes == 6 && grid.flags == (TG_GRID_ITEMS | TG_GRID_PARAM_LOCAL_Y));
    const tg_grid range = *tgrt::Grid(7, 8).nd_range().offset(9, tgrt::Param{1}).get();
    CHECK(range.offset[0] == 9 && range.offset[1] == 1 && range.offset[2] == 0);
    CHECK(range.flags == (TG_GRID_ND_RANGE | TG_GRID_PARAM_OFFSET_Y));
}

void signals_order_queues(const Device &cpu) {
    auto queue = cpu.create_queue();
    auto gate = tgrt::Signal::create();
    auto x = cpu.alloc<float>(1), y = cpu.alloc<float>(1);
    auto start = queue.timestamp();
    queue.wait(gate, 1);
    queue.fill(x, 4);
    queue.copy(y, x);
    queue.signal(gate, 2);
    auto end = queue.timestamp();
    CHECK(!gate.wait_for(2, 1ms) && !queue.sync_for(-1s) && !cpu.sync_for(0s));
    cpu.queue().signal(gate, 1);
    CHECK(gate.wait_for(2, std::chrono::hours::max()) && gate.value() == 2);
    CHECK(y.to_vector() == Floats{4} && end.since(start) > 0ns);
    THROWS(TG_ERROR_UNSUPPORTED, "", end.instructions_since(start));
}

void a_callback_that_throws_fails_its_queue(const Device &cpu) {
    auto queue = cpu.create_queue();
    auto gate = tgrt::Signal::create();
    auto held = std::make_shared<int>(0);
    std::atomic<tg_status> seen{TG_OK};
    queue.wait(gate, 1);
    queue.callback([held, one = std::make_unique<int>(1)] { *held += *one; });
    queue.callback([] { throw tgrt::Error(TG_ERROR_IO, "mine"); });
    queue.callback([held] { *held += 10; });
    queue.callback([&](tg_status status) { seen = status; });
    gate.set(1);
    THROWS(TG_ERROR_IO, "", queue.sync());
    queue.recover();
    queue.set_threads(1);
    THROWS(TG_ERROR_INVALID_HANDLE, "", tgrt::Queue().set_threads(1));
    CHECK(*held == 1 && seen == TG_ERROR_IO);
    THROWS(TG_ERROR_INVALID_HANDLE, "", tgrt::Queue().callback([held] {}));
    CHECK(held.use_count() == 1);
    queue.callback([] { throw 7; });
    THROWS(TG_ERROR_INTERNAL, "", queue.sync());
}

void graphs_replay_with_parameters(const Device &cpu) {
    auto recorder = cpu.record();
    const tgrt::Param factor{1}, n{2};
    recorder.range(n, 0, 3);
    recorder.launch(cpu.compile(SCALE, "scale"), {recorder.expr(TG_OP_SUBTRACT, n, 1)},
                    recorder.buffer<float>(0, 2), factor, tgrt::group_id());
    auto graph = recorder.end();
    auto x = cpu.array(Floats{1, 1});
    graph.launch(x, 2.f, 3);
    cpu.queue().launch(graph, x, 5.f, 2);
    CHECK(!recorder && x.to_vector() == Floats{10, 2});
    THROWS(INVALID, "", graph.launch(x, 1.f, 4));
}

void tensors_load_and_progress_cancels_by_throwing(const Device &cpu) {
    const std::string header = R"({"__metadata__":{"k":"v"},)"
                               R"("w":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}})";
    std::ofstream("m.safetensors")
        << static_cast<char>(header.size()) << std::string(7, '\0') << header << "hi";
    std::uint64_t loaded = 0;
    auto model = cpu.load_tensors("m.safetensors", [&](auto done, auto) { loaded = done; });
    CHECK(loaded == 2 && model.view("w").as<char>().to_vector() == std::vector{'h', 'i'});
    CHECK(model.size() == 1 && model.find("w") == 0u && !model.find("x"));
    CHECK(model.describe(0).dtype == TG_DTYPE_U8 && *model.metadata(0).value == 'v');
    THROWS(99, "mine",
           cpu.load_tensors("m.safetensors", [](auto, auto) { throw tgrt::Error(99, "mine"); }));
    auto text = cpu.alloc<char>(2);
    tgrt::load({{text, tgrt::Tensors::open("m.safetensors").view(0)}});
    CHECK(text.host()[1] == 'i');
}

void instances_of_a_bundle_have_their_own_state(const Device &cpu) {
    using Ints = std::vector<int>;
    const auto opened = tgrt::Bundle::open("v1.tgrt");
    CHECK(opened.functions() == std::vector<std::string>{"step", "peek"});
    CHECK(opened.info().tensor_count == 7 && opened.describe(2).max == 4);
    THROWS(INVALID, "only opened", opened.instantiate());
    THROWS(INVALID, "flag", cpu.load_bundle("v1.tgrt", 1u << 31));

    auto bundle = cpu.load_bundle("v1.tgrt", TG_BUNDLE_TRUST_WEIGHTS);
    const auto model = bundle.instantiate(), other = bundle.instantiate();
    bundle.reset();
    model.bind("step", "x", cpu.array(Ints{0, 0, 0, 1}));
    model.bind("step", "n", std::size_t{4});
    model.run("step");
    CHECK(model.buffer<int>("step", "y").to_vector() == Ints{15, 63, 143, 319});
    CHECK(other.buffer<int>("total").to_vector() == Ints{1, 2, 3, 4});
    THROWS(INVALID, "range", model.bind("step", "n", 5));
    THROWS(INVALID, "which", model.run());
    THROWS(TG_ERROR_NOT_FOUND, "peek", model.run("poke"));
    THROWS(TG_ERROR_INVALID_HANDLE, "", tgrt::Queue().run(model, "step"));

    model.reset_state();
    CHECK(model.buffer<int>("total").to_vector() == Ints{1, 2, 3, 4});
    auto queue = cpu.create_queue();
    queue.run(model, "step");
    queue.run(model, "peek");
    queue.reset_state(model);
    queue.sync();
    CHECK(model.buffer<int>("peek", "y").to_vector()[3] == 5);
    CHECK(model.buffer<int>("total").to_vector()[3] == 4);
}

void a_bundle_with_one_function_needs_no_name(const Device &cpu) {
    const auto manifest = R"({"modules": [], "tensors": [
        {"role": "weight", "dtype": "F32", "data": 0},
        {"role": "output", "dtype": "F32", "name": "y", "function": 0}], "functions": [
        {"name": "f", "commands": [{"copy": {"to": [1, 0], "from": [0, 0], "size": 4}}]}]})";
    tgrt::Bundle::write("one.tgrt", manifest, {cpu.array(Floats{7}).get()});
    auto model = cpu.load_bundle("one.tgrt").instantiate();
    model.run();
    CHECK(model.buffer<float>("y").to_vector() == Floats{7});
    THROWS(INVALID, "whole number", model.buffer<double>("y"));
    auto pair = cpu.array(Floats{1, 2});
    model.bind("y", pair.at(1));
    cpu.queue().run(model);
    CHECK(pair.to_vector() == Floats{1, 7});
}

void a_run_can_have_bindings_of_its_own(const Device &cpu) {
    using Ints = std::vector<int>;
    const auto model = cpu.load_bundle("v1.tgrt").instantiate();
    auto x = cpu.array(Ints{0, 0, 0, 1}), y = cpu.alloc<int>(5, TG_MEM_ZERO);
    model.run_with("peek", {{"y", y}});
    CHECK(y.to_vector() == Ints{1, 2, 3, 4, 0});
    auto queue = cpu.create_queue();
    queue.run_with(model, "step", {{"x", x}, {"n", 4}, {"y", y.at(1)}});
    queue.sync();
    CHECK(y.to_vector() == Ints{1, 15, 63, 143, 319});
    THROWS(INVALID, "nothing is bound", model.run("step"));
    THROWS(INVALID, "which", model.run_with({{"y", y}}));
    THROWS(INVALID, "which", queue.run_with(model, {{"y", y}, {"x", x}}));
}

void dynamic_tensors_have_the_shapes_that_the_variables_give(const Device &cpu) {
    using Ints = std::vector<int>;
    using Lengths = std::vector<std::uint64_t>;
    const auto bundle = cpu.load_bundle("v1-lengths.tgrt");
    CHECK(bundle.describe(0).axes[1] == 4 && bundle.describe(1).axes[1] == TG_AXIS_FIXED);
    CHECK(bundle.describe(2).axes[1] == TG_AXIS_COMPUTED && !bundle.describe(3).axes);
    const auto model = bundle.instantiate();
    THROWS(INVALID, "has no value", model.shape("y"));
    CHECK(model.shape_with("y", {{"batch", 3}, {"length", 4}}) == Lengths{3, 8});
    model.bind("batch", 2);
    CHECK(model.shape_with("bias", {{"batch", 3}}) == Lengths{3, 1});
    CHECK(model.shape("repeat", "bias") == Lengths{2, 1});
    CHECK(model.shape_with("repeat", "y", {{"length", 1}}) == Lengths{2, 2});
    auto x = cpu.array(Ints{1, 2}), bias = cpu.array(Ints{10, 20}), y = cpu.alloc<int>(4);
    model.run_with({{"x", x}, {"bias", bias}, {"y", y}, {"length", 1}});
    CHECK(y.to_vector() == Ints{11, 11, 22, 22});
    THROWS(INVALID, "buffer has 8", model.run_with({{"x", x}, {"bias", bias}, {"length", 2}}));
}

void element_types_are_checked(const Device &cpu) {
    auto scale = cpu.compile(SCALE, "scale");
    auto doubles = cpu.array(std::vector<double>{1, 2});
    auto floats = cpu.array(Floats{1, 2, 3, 4});
    THROWS(INVALID, "type F32, but the buffer's are F64", scale.launch({}, doubles, 2.f, 0));
    THROWS(INVALID, "are I32", scale.run({}, 0, 1, floats.as<int>().at(1), 2.f, 0));
    scale.launch({}, floats.as<std::byte>(), 2.f, 0);
    scale.launch({}, floats.as<float[2]>(), 2.f, 1);
    CHECK(floats.to_vector() == Floats{2, 4, 3, 4});

    THROWS(INVALID, "does not convert", tgrt::copy(floats, doubles));
    THROWS(INVALID, "does not convert", tgrt::copy(floats.region(0, 2), doubles.region(0, 1)));

    auto halves = cpu.array(std::vector<std::uint16_t>{0});
    cpu.compile("void one(_Float16 *x) { *x = 1; }", "one").launch({}, halves);
    CHECK(halves.to_vector()[0] == 0x3c00);

    auto recorder = cpu.record();
    recorder.launch(scale, {}, recorder.buffer(0, 8), 2.f, 0);
    recorder.launch(cpu.compile("void any(void *x) {}", "any"), {}, recorder.buffer<float>(1, 2));
    THROWS(INVALID, "are F64", recorder.launch(scale, {}, recorder.buffer<double>(0, 1), 2.f, 0));
    auto graph = recorder.end();
    THROWS(INVALID, "parameter 0 takes elements of type F32", graph.launch(doubles, floats));
    THROWS(INVALID, "parameter 1 takes elements of type F32", graph.launch(floats, doubles));
    graph.launch(floats, floats);
    CHECK(floats.to_vector()[0] == 4);

    const auto model = cpu.load_bundle("v1.tgrt").instantiate();
    THROWS(INVALID, "dtype of \"x\"", model.bind("step", "x", floats));
    THROWS(INVALID, "dtype of \"y\"", model.run_with("peek", {{"y", floats}}));
    THROWS(INVALID, "dtype of \"total\"", model.buffer<float>("total"));
    model.bind("step", "x", floats.as<std::byte>());
}

void a_flag_cancels_a_compile(const Device &cpu) {
    // Nothing ever writes to this header, so the compiler would wait for it for ever.
    CHECK(mkfifo("endless.h", 0600) == 0);
    std::atomic<bool> flag{true};
    {
        const tgrt::CancelCompiles guard(flag);
        THROWS(TG_ERROR_CANCELLED, "cancelled", cpu.compile("#include \"endless.h\"", "k"));
    }
    cpu.compile("void after_cancelling(void) {}", "after_cancelling");
}

} // namespace

int main() {
    for (auto test :
         {objects_free_once_and_exchange_handles_with_c, settings_choose_the_default_device,
          a_log_callback_receives_messages_until_it_is_removed,
          errors_carry_the_status_and_the_message, buffers_count_in_elements,
          wrapped_memory_is_shared_and_released, each_type_of_argument_arrives_with_no_allocation,
          grids_and_binaries_run, signals_order_queues, a_callback_that_throws_fails_its_queue,
          graphs_replay_with_parameters, tensors_load_and_progress_cancels_by_throwing,
          instances_of_a_bundle_have_their_own_state, a_bundle_with_one_function_needs_no_name,
          a_run_can_have_bindings_of_its_own,
          dynamic_tensors_have_the_shapes_that_the_variables_give, element_types_are_checked,
          a_flag_cancels_a_compile})
        test(Device("CPU"));
    std::puts("passed");
}
