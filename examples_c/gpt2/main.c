/* Generates text with GPT-2, using libtgrt and its kernel library. See docs/guides/examples.md. */
#include "generate.h"
#include "output.h"

#include <stdlib.h>

int main(int argc, char **argv) {
    Options options = options_parse(argc, argv, model_files);
    Tokenizer tokenizer = tokenizer_read(options.folder);
    Tokens prompt = tokenizer_encode(&tokenizer, options.prompt);
    if (options.tokenize) {
        Output output = {.as_ids = true};
        output_tokens(&output, prompt.ids, prompt.count);
        output_finish(&output);
    } else {
        generate(&options, &tokenizer.vocab, prompt);
    }
    free(prompt.ids);
    tokenizer_free(&tokenizer);
    return EXIT_SUCCESS;
}
