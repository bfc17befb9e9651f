/* Greedy decoding with llama.cpp, which prints each step's two best tokens and its time.
 *
 *     generate MODEL DEVICES STEPS [TOKEN...]
 *
 * DEVICES is CPU, or a list such as HTP0,HTP1 that shares all the layers. Each TOKEN is fed in
 * place of that step's best one, so that two backends can be compared at every step.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "llama.h"

#define PROMPT "Once upon a time, in a small village by the sea, there lived"

enum { MOST_DEVICES = 4, CONTEXT_TOKENS = 256 };

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "generate: %s\n", what);
        exit(2);
    }
}

static struct llama_model *load_model(const char *path, char *device_names)
{
    ggml_backend_dev_t devices[MOST_DEVICES + 1] = {NULL};
    char *name = strcmp(device_names, "CPU") ? strtok(device_names, ",") : NULL;
    for (int index = 0; name && index < MOST_DEVICES; name = strtok(NULL, ","))
        require((devices[index++] = ggml_backend_dev_by_name(name)), "there is no such device");
    struct llama_model_params params = llama_model_default_params();
    params.devices = devices;
    params.n_gpu_layers = devices[0] ? -1 : 0;
    struct llama_model *model = llama_model_load_from_file(path, params);
    require(model, "the model does not load");
    return model;
}

static struct llama_context *new_context(struct llama_model *model)
{
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = CONTEXT_TOKENS;
    params.n_threads = params.n_threads_batch = (int32_t)sysconf(_SC_NPROCESSORS_ONLN);
    struct llama_context *context = llama_init_from_model(model, params);
    require(context, "there is no context");
    return context;
}

/* Returns the logits of the token that follows `tokens`. */
static const float *decode(struct llama_context *context, const llama_token *tokens, int count,
                           llama_pos position)
{
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    for (int index = 0; index < count; index++, position++)
        llama_batch_ext_set_pos(batch, llama_batch_ext_add_token(batch, 0, tokens[index]), &position);
    llama_batch_ext_set_output_logits(batch, count - 1, true);
    require(llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0, "decoding fails");
    const float *logits = llama_get_logits_ith(context, -1);
    llama_batch_ext_free(batch);
    return logits;
}

static llama_token best_except(const float *logits, int count, llama_token excluded)
{
    llama_token best = excluded == 0;
    for (llama_token token = 0; token < count; token++) {
        if (token != excluded && logits[token] > logits[best])
            best = token;
    }
    return best;
}

int main(int argc, char **argv)
{
    require(argc >= 4, "usage: generate MODEL DEVICES STEPS [TOKEN...]");
    llama_backend_init();
    struct llama_model *model = load_model(argv[1], argv[2]);
    struct llama_context *context = new_context(model);
    const struct llama_vocab *vocabulary = llama_model_get_vocab(model);
    int vocabulary_size = llama_vocab_n_tokens(vocabulary);

    llama_token tokens[CONTEXT_TOKENS];
    int count = llama_tokenize(vocabulary, PROMPT, strlen(PROMPT), tokens, CONTEXT_TOKENS, true, true);
    for (int step = 0, position = 0; step < atoi(argv[3]); step++) {
        int64_t started_us = ggml_time_us();
        const float *logits = decode(context, tokens, count, position);
        int64_t time_us = ggml_time_us() - started_us;
        llama_token best = best_except(logits, vocabulary_size, LLAMA_TOKEN_NULL);
        llama_token second = best_except(logits, vocabulary_size, best);
        printf("%d %d %f %lld\n", best, second, logits[best] - logits[second], (long long)time_us);
        position += count;
        count = 1;
        tokens[0] = 4 + step < argc ? atoi(argv[4 + step]) : best;
    }
    llama_free(context);
    llama_model_free(model);
    llama_backend_free();
}
