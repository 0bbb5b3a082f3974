// Runs a list of steps on a model through libllama, and saves the logits for the tests to compare.
//
// usage: driver MODEL FOLDER [OPTION=VALUE | STEP[:COUNT]]...
//
// `options` and `Session::run` list the options and the steps. Results go into FOLDER, and
// llama.cpp's whole log to standard error. The exit status is 1 if llama.cpp reports an error.

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <future>
#include <iterator>
#include <llama-cpp.h>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

// libllama exports this for its own tests, and declares it only in a private header.
const std::vector<std::pair<std::string, ggml_tensor *>> &
llama_internal_get_tensor_map(const llama_model *model);

namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> options = {
    {"device", "none"}, // `none` leaves everything to ggml's CPU backend.
    {"text", ""},       // A file to take the tokens from. Without one, they are seeded.
    {"layers", "-1"},   // How many go to the device; -1 is all.
    {"context", "512"}, {"batch", "512"}, {"threads", "2"},  {"flash", "1"},
    {"kv", "f16"},      {"repack", "1"},  {"sessions", "1"}, // Each session has its own thread.
};

int number(const char *option) { return std::stoi(options.at(option)); }

void require(bool condition, const std::string &failure) {
    if (!condition)
        throw std::runtime_error(failure);
}

llama_model_ptr load_model(const char *path) {
    ggml_backend_dev_t devices[] = {ggml_backend_dev_by_name(options["device"].c_str()), nullptr};
    require(devices[0] || options["device"] == "none", "there is no such device");
    llama_model_params params = llama_model_default_params();
    params.devices = devices;
    params.n_gpu_layers = number("layers");
    params.use_extra_bufts = number("repack");
    llama_model_ptr model(llama_model_load_from_file(path, params));
    require(bool(model), "cannot load the model");
    return model;
}

llama_context_ptr new_context(llama_model *model) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = number("context");
    params.n_ubatch = number("batch");
    params.n_threads = params.n_threads_batch = number("threads");
    params.flash_attn_type = llama_flash_attn_type(number("flash"));
    params.type_k = options.at("kv") == "q8_0" ? GGML_TYPE_Q8_0 : GGML_TYPE_F16;
    // llama.cpp can quantise the values only with flash attention.
    params.type_v = number("flash") ? params.type_k : GGML_TYPE_F16;
    llama_context_ptr context(llama_init_from_model(model, params));
    require(bool(context), "cannot create the context");
    return context;
}

// Returns the token for each position.
std::vector<llama_token> make_tokens(const llama_vocab *vocab, unsigned seed) {
    std::ifstream file(options.at("text"));
    const std::string text(std::istreambuf_iterator<char>(file), {});
    std::vector<llama_token> tokens(text.empty() ? 4096 : text.size());
    std::mt19937 random(seed);
    for (llama_token &token : tokens)
        token = random() % llama_vocab_n_tokens(vocab);
    if (!text.empty())
        tokens.resize(llama_tokenize(vocab, text.data(), text.size(), tokens.data(), tokens.size(),
                                     false, false));
    return tokens;
}

// Prints the processor time that the scheduler has given to each thread so far.
void print_threads() {
    std::printf("threads");
    for (const auto &task : fs::directory_iterator("/proc/self/task")) {
        long long used = 0;
        std::ifstream(task.path() / "schedstat") >> used;
        std::printf(" %s=%lld", task.path().filename().c_str(), used);
    }
    std::printf("\n");
}

void print_devices() {
    for (size_t i = 0; i < ggml_backend_dev_count(); i++)
        std::printf("device %s\n", ggml_backend_dev_name(ggml_backend_dev_get(i)));
}

// Reads every weight from its device into a file of the same name.
void save_weights(const llama_model *model, const fs::path &folder) {
    fs::create_directories(folder);
    for (const auto &[name, tensor] : llama_internal_get_tensor_map(model)) {
        std::vector<char> bytes(ggml_nbytes(tensor));
        ggml_backend_tensor_get(tensor, bytes.data(), 0, bytes.size());
        // A tied output can be a second tensor with the embeddings' name, so both are kept.
        std::ofstream(folder / name, std::ios::app).write(bytes.data(), bytes.size());
    }
}

// One context, with one sequence of tokens.
class Session {
  public:
    Session(llama_model *model, const fs::path &folder, unsigned index)
        : model(model), folder(folder), context(new_context(model)),
          tokens(make_tokens(llama_model_get_vocab(model), index)),
          logits(folder / ("logits" + std::to_string(index))) {}

    void run(const std::string &step, int count) {
        if (step == "prompt") { // One batch, with the logits of its last token.
            decode(count, 1);
        } else if (step == "score") { // One batch, with the logits of every token.
            decode(count, count);
        } else if (step == "generate") { // One token at a time.
            for (int i = 0; i < count; i++)
                decode(1, 1);
        } else if (step == "clear") {
            llama_memory_clear(memory(), true);
        } else if (step == "shift") { // Drops the oldest tokens, and moves the others down.
            llama_memory_seq_rm(memory(), 0, 0, count);
            llama_memory_seq_add(memory(), 0, count, -1, -count);
        } else if (step == "move") {
            move_to_new_context();
        } else if (step == "abort") {
            abort_a_prompt(count);
        } else if (step == "weights") {
            save_weights(model, folder / "weights");
        } else if (step == "threads") {
            print_threads();
        } else {
            require(step == "devices", "there is no step named " + step);
            print_devices();
        }
    }

  private:
    llama_model *model;
    fs::path folder;
    llama_context_ptr context;
    std::vector<llama_token> tokens;
    std::ofstream logits;

    llama_memory_t memory() { return llama_get_memory(context.get()); }

    int submit(int count, int outputs) {
        llama_batch_ext_ptr batch(llama_batch_ext_init(context.get()));
        llama_pos position = llama_memory_seq_pos_max(memory(), 0) + 1;
        for (int i = 0; i < count; i++, position++) {
            llama_batch_ext_add_token(batch.get(), 0, tokens.at(position));
            llama_batch_ext_set_pos(batch.get(), i, &position);
            llama_batch_ext_set_output_logits(batch.get(), i, i >= count - outputs);
        }
        return llama_process(context.get(), LLAMA_PROCESS_TYPE_DECODE, batch.get());
    }

    void decode(int count, int outputs) {
        const int status = submit(count, outputs);
        require(status == 0, "decoding returned " + std::to_string(status));
        const size_t size = llama_vocab_n_tokens(llama_model_get_vocab(model)) * sizeof(float);
        for (int i = count - outputs; i < count; i++)
            logits.write(reinterpret_cast<char *>(llama_get_logits_ith(context.get(), i)), size);
    }

    void move_to_new_context() {
        std::vector<uint8_t> state(llama_state_get_size(context.get()));
        const size_t size = llama_state_get_data(context.get(), state.data(), state.size());
        context = new_context(model);
        require(size && llama_state_set_data(context.get(), state.data(), size) == size,
                "cannot restore the state");
    }

    // Submits 64 tokens with a callback that asks to stop after `polls` calls.
    void abort_a_prompt(int polls) {
        std::atomic<int> left = polls;
        const auto stop = [](void *data) {
            return (*static_cast<std::atomic<int> *>(data))-- <= 0;
        };
        llama_set_abort_callback(context.get(), stop, &left);
        std::printf("status %d\n", submit(64, 1));
        llama_synchronize(context.get());
        llama_set_abort_callback(context.get(), nullptr, nullptr);
    }
};

void run_sessions(llama_model *model, const fs::path &folder,
                  const std::vector<std::string> &steps) {
    const auto run = [&](unsigned index) {
        Session session(model, folder, index);
        for (const std::string &step : steps) {
            const size_t colon = step.find(':');
            session.run(step.substr(0, colon),
                        colon == step.npos ? 0 : std::stoi(step.substr(colon + 1)));
        }
    };
    std::vector<std::future<void>> others;
    for (int index = 1; index < number("sessions"); index++)
        others.push_back(std::async(std::launch::async, run, index));
    run(0);
    for (auto &other : others)
        other.get();
}

} // namespace

int main(int argc, char **argv) try {
    require(argc >= 3, "usage: driver MODEL FOLDER [OPTION=VALUE | STEP[:COUNT]]...");
    std::vector<std::string> steps;
    for (const std::string &word : std::vector<std::string>(argv + 3, argv + argc)) {
        if (const size_t equals = word.find('='); equals != word.npos)
            options.at(word.substr(0, equals)) = word.substr(equals + 1);
        else
            steps.push_back(word);
    }
    ggml_backend_load_all();
    llama_backend_init();
    run_sessions(load_model(argv[1]).get(), argv[2], steps);
} catch (const std::exception &error) {
    std::fprintf(stderr, "driver: %s\n", error.what());
    return 1;
}
