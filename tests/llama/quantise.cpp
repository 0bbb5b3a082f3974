// Quantises a model. It stands in for llama-quantize, whose libraries take minutes to build.
//
// usage: quantise IN OUT FILE_TYPE, where FILE_TYPE is the number of a `llama_ftype`

#include <cstdlib>
#include <llama.h>

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    llama_model_quantize_params params = llama_model_quantize_default_params();
    params.ftype = llama_ftype(std::atoi(argv[3]));
    params.allow_requantize = true;
    params.nthread = 1;
    llama_backend_init();
    return llama_model_quantize(argv[1], argv[2], &params);
}
