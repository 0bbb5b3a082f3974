/* Runs the model. generate.c implements this, and so does examples_c/bundles/gpt2/generate.c. */
#ifndef GPT2_GENERATE_H
#define GPT2_GENERATE_H

#include "options.h"
#include "tokenizer.h"

/* What the model's folder must hold, for --help. */
extern const char model_files[];

/* Prints the prompt and what follows it, and then the speed to standard error. */
void generate(const Options *options, const Vocab *vocab, Tokens prompt);

#endif
