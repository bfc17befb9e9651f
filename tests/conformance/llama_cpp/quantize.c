/* quantize SOURCE TARGET Q8_0|Q4_0: what llama-quantize does, without building its libraries. */
#include <string.h>

#include "llama.h"

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    llama_backend_init();
    llama_model_quantize_params params = llama_model_quantize_default_params();
    params.ftype = strcmp(argv[3], "Q4_0") ? LLAMA_FTYPE_MOSTLY_Q8_0 : LLAMA_FTYPE_MOSTLY_Q4_0;
    return (int)llama_model_quantize(argv[1], argv[2], &params);
}
