/* Turns a version such as "1.2.3" into one number that sorts as versions do. */
static unsigned long idl_version_number(const char *text)
{
    unsigned major = 0, minor = 0, patch = 0;
    sscanf(text, "%3u.%3u.%3u", &major, &minor, &patch);
    return (major * 1000ul + minor) * 1000ul + patch;
}

/* A stub must say its version, and be no newer than this skeleton. */
static bool idl_accepts_version(const char *uri)
{
    static const char key[] = "_idlver=";
    const char *found = strstr(uri, key);
    return found && idl_version_number(found + strlen(key)) <= idl_version_number(IDL_VERSION);
}
