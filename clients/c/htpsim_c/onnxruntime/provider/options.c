#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "protobuf.h"
#include "text.h"

struct options options_read(const OrtSessionOptions *session_options, const char *provider)
{
    struct options options;
    const char *const *keys, *const *values;
    must(ort.GetSessionOptionsConfigEntries(session_options, &options.entries));
    ort.GetKeyValuePairs(options.entries, &keys, &values, &options.count);
    options.items = or_die(calloc(options.count + 1, sizeof *options.items));
    char *prefix = format("ep.%s.", provider); /* ONNX Runtime puts it before a provider's keys. */
    for (size_t index = 0; index < options.count; index++) {
        size_t skipped = strncasecmp(keys[index], prefix, strlen(prefix)) ? 0 : strlen(prefix);
        options.items[index] = (struct option){keys[index] + skipped, values[index]};
    }
    free(prefix);
    return options;
}

void options_release(struct options *options)
{
    ort.ReleaseKeyValuePairs(options->entries);
    free(options->items);
}

const char *option(const struct options *options, const char *key)
{
    for (size_t index = 0; index < options->count; index++)
        if (strcmp(options->items[index].key, key) == 0)
            return options->items[index].value;
    return "";
}

bool option_is_on(const struct options *options, const char *key)
{
    return strcmp(option(options, key), "1") == 0;
}

char *options_as_json(const struct options *options)
{
    struct bytes json = {0};
    append(&json, "", 0);
    for (size_t index = 0; index < options->count; index++) {
        char *key = json_string(options->items[index].key);
        char *value = json_string(options->items[index].value);
        append_text(&json, "%s%s:%s", index ? "," : "", key, value);
        free(key);
        free(value);
    }
    return json.data;
}
