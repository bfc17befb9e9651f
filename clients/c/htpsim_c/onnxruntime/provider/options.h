/* A session's settings: its own, such as `ep.context_enable`, and the provider's, such as
 * `vtcm_mb`. Only the former have a dot in their keys.
 */
#pragma once

#include "ort.h"

struct option {
    const char *key, *value;
};

struct options {
    OrtKeyValuePairs *entries; /* It owns the strings. */
    struct option *items;
    size_t count;
};

struct options options_read(const OrtSessionOptions *session_options, const char *provider);
void options_release(struct options *options);

/* Returns an option's value, or "" if it is not set. */
const char *option(const struct options *options, const char *key);
bool option_is_on(const struct options *options, const char *key);

/* Returns the members of a JSON object, for the caller to free. */
char *options_as_json(const struct options *options);
